package testbed

import (
	"fmt"
	"io"
	"strconv"
	"testing"
)

// The console's gates are files, so that a task on any node of the machine can wait at one.
const consoleScript = `
import ast, os, sys, time
import ray
ray.init(namespace="console")
def gate(name: str) -> str:
    return os.path.join(%q, name)
def lift(name: str) -> None:
    open(gate(name), "w").close()
def wait_at(name: str) -> None:
    while not os.path.exists(gate(name)):
        time.sleep(0.05)
for number, line in enumerate(sys.stdin, 1):
    exec(ast.literal_eval(line))
    sys.stdout.write(f"step {number} is done\n")`

// Console is a driver that runs one piece of Python after another, in one scope. Besides ray and time, that has
// wait_at(name), which returns once lift(name) has been called. Both also work in tasks and actors.
type Console struct {
	*Process
	input io.WriteCloser
	steps int
}

// StartConsole starts a driver in the namespace "console".
func (h *Head) StartConsole(t testing.TB) *Console {
	t.Helper()
	command := h.Python(t, fmt.Sprintf(consoleScript, t.TempDir()))
	input, err := command.StdinPipe()
	must(t, err)
	return &Console{Process: Start(t, command), input: input}
}

// Do runs code to its end. The test fails if the code does.
func (c *Console) Do(t testing.TB, code string) {
	t.Helper()
	c.steps++
	_, err := fmt.Fprintln(c.input, strconv.Quote(code))
	must(t, err)
	c.WaitFor(t, fmt.Sprintf("step %d is done", c.steps))
}

// Leave ends the driver in good order.
func (c *Console) Leave(t testing.TB) {
	t.Helper()
	must(t, c.input.Close())
	succeed(t, c.Process)
}
