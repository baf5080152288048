package main

import (
	"net"
	"strings"
	"testing"
)

func TestOnlyLoopbackIsServedWithoutAToken(t *testing.T) {
	t.Setenv("TIDELOG_UI_TOKEN", "")
	for ip, needsToken := range map[string]bool{"127.0.0.1": false, "::1": false, "0.0.0.0": true, "::": true, "192.0.2.1": true} {
		access, link := accessTo(&net.TCPAddr{IP: net.ParseIP(ip), Port: 8465}, ip, nil)
		if (access.Token != "") != needsToken || strings.HasSuffix(link, ":8465/?token="+access.Token) != needsToken {
			t.Errorf("%s: token %q, link %s", ip, access.Token, link)
		}
	}
}

func TestTheCommandsOfAPageHoldNoCredentials(t *testing.T) {
	for from, want := range map[string]string{"nats://ray:secret@head:4222": "URL", "s3://logs/ray": "s3://logs/ray", "a@b.tlog": "a@b.tlog"} {
		source := sourceFlags{}
		source.From = from
		if got := source.again(); len(got) != 2 || got[1] != want {
			t.Errorf("%s gives %v", from, got)
		}
	}
}
