package ssh

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

// These files lie in a session's folder, where ssh runs. Relative names keep the data directory's path
// from ssh's own expansions, and the socket's path within the 104 bytes that it may have.
const (
	knownHostsFile = "known_hosts"
	controlSocket  = "control"
)

// hostName admits nothing that ssh could take for an option, or a ProxyCommand's shell for syntax.
var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]*$`)

// destination returns the host to give ssh, and the options that go with it.
func destination(config *clusteryaml.Config, instance events.Instance) (host string, options []string, err error) {
	host = instance.IP
	if config.Dialect.ListedHosts {
		host = instance.ID
	}
	switch {
	case host == "":
		return "", nil, errors.New("the instance has no address yet")
	case net.ParseIP(host) == nil && !hostName.MatchString(host):
		return "", nil, fmt.Errorf("%q is neither an address nor a host name", host)
	case host != instance.IP && net.ParseIP(instance.IP) != nil:
		// Ray connects by address. This makes ssh read its config twice,
		// so that entries for the name and the address both apply.
		options = asOptions("HostName="+instance.IP, "CanonicalizeHostname=yes")
	}
	return host, options, nil
}

// loginOptions returns the options of every connection. They come before the user's ssh config, and so override it.
func loginOptions(auth clusteryaml.Auth) ([]string, error) {
	options := asOptions(
		"BatchMode=yes", "LogLevel=ERROR", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3",
		"UserKnownHostsFile="+knownHostsFile, "GlobalKnownHostsFile="+os.DevNull, "HostKeyAlias=node",
		"CheckHostIP=no", "HashKnownHosts=no", "UpdateHostKeys=no",
		"ControlPath="+controlSocket, "ControlPersist=no", "ExitOnForwardFailure=yes",
	)
	if auth.SSHUser != "" {
		options = append(options, "-l", auth.SSHUser)
	}
	if auth.SSHPrivateKey != "" {
		key, err := filepath.Abs(auth.SSHPrivateKey)
		if err == nil {
			_, err = os.Stat(key)
		}
		if failure, named := errors.AsType[*fs.PathError](err); named {
			return nil, fmt.Errorf("auth.ssh_private_key cannot be read on the head: %w", failure.Err)
		}
		escaped := strings.NewReplacer(`%`, `%%`, `\`, `\\`, `"`, `\"`).Replace(key)
		options = append(options, asOptions(`IdentityFile="`+escaped+`"`, "IdentitiesOnly=yes")...)
	}
	if auth.SSHProxyCommand != "" {
		options = append(options, asOptions("ProxyCommand="+auth.SSHProxyCommand)...)
	}
	return options, nil
}

func asOptions(settings ...string) []string {
	var options []string
	for _, setting := range settings {
		options = append(options, "-o", setting)
	}
	return options
}
