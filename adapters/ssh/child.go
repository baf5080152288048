package ssh

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"
)

// outputDelay bounds the wait for a pipe that an escaped grandchild holds open.
const outputDelay = 2 * time.Second

// runChild runs a program so that neither it nor its children, such as rsync's ssh or a proxy command,
// outlive the call, the context or the daemon.
//
// They join the process group of a watchdog, which kills the group when its input closes. The kernel closes
// that pipe even if the daemon is killed. Linux's parent-death signal would reach only the program itself.
func runChild(ctx context.Context, command *exec.Cmd) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	watchdog := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM TTIN TTOU; read line; kill -s KILL 0")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return err
	}
	if err := watchdog.Start(); err != nil {
		return err
	}
	defer func() {
		_ = lifeline.Close()
		_ = watchdog.Wait()
	}()

	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	command.WaitDelay = outputDelay
	if err := command.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = lifeline.Close() })()
	switch err := command.Wait(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return err
	}
}
