package ssh

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/setup"
)

var (
	errKeyChanged     = errors.New("the host key is not the one pinned at first contact")
	errConnectionLost = errors.New("the ssh connection was lost")
)

// diagnoses map ssh's error output to fixed messages. The output itself can quote the proxy command or the key's path,
// so it goes only to the captured output.
var diagnoses = []struct {
	sign string
	err  error
}{
	{"REMOTE HOST IDENTIFICATION HAS CHANGED", errKeyChanged},
	{"you have requested strict checking", errKeyChanged},
	{"UNPROTECTED PRIVATE KEY FILE", &setup.RefusedError{
		Reason: "ssh ignores auth.ssh_private_key because others can read it: chmod 600 the file",
	}},
	{"bad configuration options", &setup.RefusedError{
		Reason: "ssh rejects its config file on the head: run ssh there to see why",
	}},
	{"Bad owner or permissions", &setup.RefusedError{
		Reason: "ssh rejects the permissions of its config file on the head: chmod 600 ~/.ssh/config",
	}},
	{"username contains invalid characters", &setup.RefusedError{Reason: "ssh rejects auth.ssh_user as a user name"}},
	{"Permission denied", errors.New("the host refuses the login: check auth.ssh_user and auth.ssh_private_key")},
	{"Could not resolve hostname", errors.New("the host's name does not resolve")},
	{"Connection refused", errors.New("connection refused: no sshd listens there")},
	{"No route to host", errors.New("no route to the host")},
	{"Network is unreachable", errors.New("no route to the host")},
	{"timed out", errors.New("the connection timed out: check that the head may reach the host's ssh port")},
}

func (s *session) diagnose(complaint string) error {
	for _, each := range diagnoses {
		if !strings.Contains(complaint, each.sign) {
			continue
		}
		if errors.Is(each.err, errKeyChanged) {
			return s.keyChanged()
		}
		return each.err
	}
	return errors.New("ssh could not connect")
}

func (s *session) keyChanged() error {
	cure := "remove the node with `tidelog remove --force`"
	if s.listed {
		cure = fmt.Sprintf("run `rm %s` on the head", pathForShell(s.pin))
	}
	return &setup.RefusedError{Reason: fmt.Sprintf(
		"%v: %s was reinstalled, or another machine answers at its address; if that is expected, %s",
		errKeyChanged, s.host, cure)}
}

// pathForShell leaves the home directory out, as that often holds ssh_user, which is redacted.
func pathForShell(path string) string {
	home, err := os.UserHomeDir()
	if rest, within := strings.CutPrefix(path, home+"/"); err == nil && within {
		return "~/" + setup.Quote(rest)
	}
	return setup.Quote(path)
}
