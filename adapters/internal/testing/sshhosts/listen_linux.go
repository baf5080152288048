package sshhosts

import (
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// listenIn opens a port in another network namespace.
func listenIn(namespace, address string) (listener net.Listener, err error) {
	file, err := os.Open(namespace)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread stays locked, so it ends with this goroutine and runs nothing else in that namespace.
		runtime.LockOSThread()
		err = unix.Setns(int(file.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			listener, err = net.Listen("tcp4", address)
		}
	}()
	<-done
	return listener, err
}
