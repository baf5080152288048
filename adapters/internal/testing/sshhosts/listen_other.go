//go:build !linux

package sshhosts

import (
	"errors"
	"net"
)

func listenIn(string, string) (net.Listener, error) { return nil, errors.ErrUnsupported }
