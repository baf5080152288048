package python

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A call is one use of the child.
type call struct {
	op           string
	args, result any
	// limit is how long it may take before the child counts as hung. Zero is none.
	limit time.Duration
	// change marks a call that makes or ends nodes. Others may be waiting for it, so while it is within its limit
	// the child is not replaced for them.
	change bool
	output io.Writer
}

// lostError is the end of a call whose child has ended. The call may have taken effect.
type lostError struct{ reason string }

func (e *lostError) Error() string { return "the provider's Python process " + e.reason }

type pendingCall struct {
	call
	began  time.Time
	answer chan message
}

func (c *pendingCall) isOverdue() bool { return c.limit > 0 && time.Since(c.began) > c.limit }

// A child is one process of the bridge.
type child struct {
	process *os.Process
	channel net.Conn
	warn    func(string)
	// ended is closed once the process is gone, so that none of its calls can still be running.
	ended chan struct{}

	writing sync.Mutex

	mutex   sync.Mutex
	lastID  int
	pending map[int]*pendingCall
	lost    *lostError
}

// startChild gives the program its own descriptor, since providers print. A ping that takes longer than patience
// means that the whole process is frozen.
func startChild(command *exec.Cmd, patience time.Duration, warn func(string)) (*child, error) {
	channel, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command.ExtraFiles, command.SysProcAttr = []*os.File{theirs}, childAttributes()
	c := &child{channel: channel, warn: warn, ended: make(chan struct{}), pending: map[int]*pendingCall{}}
	started := make(chan error)
	go func() {
		// The kernel sends the parent-death signal when the parent's thread ends, so that thread must stay.
		runtime.LockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			_ = command.Wait()
			c.noteLoss("ended (" + command.ProcessState.String() + ")")
		}
		_ = channel.Close()
		close(c.ended)
	}()
	err = <-started
	if err != nil {
		return nil, err
	}
	c.process = command.Process
	go c.read()
	go c.watch(patience)
	return c, nil
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(pair[0]), "bridge")
	defer file.Close()
	ours, err = net.FileConn(file)
	if err != nil {
		return nil, nil, errors.Join(err, syscall.Close(pair[1]))
	}
	return ours, os.NewFile(uintptr(pair[1]), "bridge"), nil
}

// noteLoss keeps the first reason.
func (c *child) noteLoss(reason string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.lost == nil {
		c.lost = &lostError{reason}
	}
}

// kill spares the process's own children, which may be workers.
func (c *child) kill(reason string) {
	c.noteLoss(reason)
	_ = c.process.Kill()
	<-c.ended
}

func (c *child) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// do returns a *failure if the provider raised, and a *lostError if the child ended first. When ctx ends, a call
// that has been sent goes on, and is still held to its limit.
func (c *child) do(ctx context.Context, what call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	pending := &pendingCall{call: what, began: time.Now(), answer: make(chan message, 1)}
	if what.args == nil {
		what.args = named{}
	}
	c.mutex.Lock()
	c.lastID++
	line, err := json.Marshal(named{"id": c.lastID, "op": what.op, "args": what.args})
	if err == nil {
		c.pending[c.lastID] = pending
	}
	c.mutex.Unlock()
	if err != nil {
		return err
	}
	go c.write(append(line, '\n'))
	select {
	case answer := <-pending.answer:
		if answer.Failure != nil {
			return answer.Failure
		}
		if what.result == nil {
			return nil
		}
		return json.Unmarshal(answer.Result, what.result)
	case <-c.ended:
		return c.lost
	case <-ctx.Done():
		c.mutex.Lock()
		defer c.mutex.Unlock()
		pending.output = nil
		return ctx.Err()
	}
}

// write reports no error: a child that takes no calls has ended, or will be found hung.
func (c *child) write(line []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, _ = c.channel.Write(line)
}

func (c *child) read() {
	const timeToExit = time.Second
	for decoder := json.NewDecoder(c.channel); ; {
		var said message
		if decoder.Decode(&said) != nil {
			break
		}
		c.take(said)
	}
	select {
	case <-c.ended:
	case <-time.After(timeToExit):
		c.kill("closed or garbled its descriptor, and was replaced")
	}
}

func (c *child) take(said message) {
	if said.Warning != "" {
		c.warn(said.Warning)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch pending := c.pending[said.ID]; {
	case pending == nil:
	case said.Done:
		delete(c.pending, said.ID)
		pending.answer <- said
	case pending.output != nil:
		_, _ = io.WriteString(pending.output, said.Output)
	}
}

// watch kills a hung child. A thread of Python cannot be ended from outside.
func (c *child) watch(patience time.Duration) {
	const looksPerPatience = 12
	ticker := time.NewTicker(patience / looksPerPatience)
	defer ticker.Stop()
	for {
		select {
		case <-c.ended:
			return
		case <-ticker.C:
		}
		if hung := c.hungCall(patience); hung != nil {
			c.kill(fmt.Sprintf("did not answer %q within %s, and was replaced", hung.op, hung.limit))
		} else if c.isChanging() {
			go func() { _ = c.do(context.Background(), call{op: "ping", limit: patience}) }()
		}
	}
}

// hungCall returns the oldest overdue call, unless it may be waiting for a change that is still within its limit. A
// change that began much later, such as its own retry, does not count: that may be waiting for it.
func (c *child) hungCall(patience time.Duration) (hung *pendingCall) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	calls := slices.Collect(maps.Values(c.pending))
	for _, each := range calls {
		excuses := func(other *pendingCall) bool {
			return other.change && !other.isOverdue() && other.began.Sub(each.began) < patience && each.op != "ping"
		}
		if each.isOverdue() && !slices.ContainsFunc(calls, excuses) && (hung == nil || each.began.Before(hung.began)) {
			hung = each
		}
	}
	return hung
}

// isChanging reports whether a change is under way, and within its limit.
func (c *child) isChanging() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, each := range c.pending {
		if each.change && !each.isOverdue() {
			return true
		}
	}
	return false
}
