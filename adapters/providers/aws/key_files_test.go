package aws_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/events"
)

func TestAKeyFileThatComesAndGoesCostsNoStoppedWorker(t *testing.T) {
	for name, provider := range map[string]string{"ssh_private_key": "disable_node_updaters: true", "ssh_public_key": ""} {
		t.Run(name, func(t *testing.T) {
			a, key := newAccount(t, &ec2test.Fake{}), filepath.Join(t.TempDir(), "key")
			a.auth = name + ": " + key
			reload := func(err error) {
				if err != nil {
					t.Fatal(err)
				}
				a.configure(provider, onDemand)
			}
			reload(os.WriteFile(key, []byte("KEY"), 0o600))
			withKey := a.launch(request(2))
			a.terminate(withKey[0])

			reload(os.Rename(key, key+".away"))
			a.terminate(withKey[1])
			a.sweep(withKey...)
			a.expect("stopped", withKey...)
			a.expectProspect(withKey[0], "key_unreadable")
			without := a.launch(request(1))
			a.terminate(without...)
			a.expectProspect(without[0], events.ProspectReusable)

			reload(os.Rename(key+".away", key))
			for _, id := range append(without, withKey...) {
				a.expectProspect(id, events.ProspectReusable)
			}
			reload(os.WriteFile(key, []byte("ANOTHER"), 0o600))
			a.expectProspect(withKey[0], events.ProspectOutdated)
		})
	}
}
