//go:build system

package python_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/azuretest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
)

var azureForbidden = &azuretest.Error{
	Status: http.StatusForbidden, Code: "AuthorizationFailed", Message: "The client does not have authorization.",
}

// azureRun gives each check a cluster of its own, whose provider it must start.
func azureRun(t *testing.T, checks map[string]func(*testing.T, *azureSite)) {
	azuretest.NeedSDK(t)
	if !testbed.Isolate(t) {
		return
	}
	cloud := azuretest.Start(t)
	for name, check := range checks {
		t.Run(name, func(t *testing.T) { check(t, azureNewSite(t, cloud.NewGroup(t), "demo")) })
	}
}

func TestAzureContract(t *testing.T) {
	azuretest.NeedSDK(t)
	if !testbed.Isolate(t) {
		return
	}
	cloud := azuretest.Start(t)
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		group := cloud.NewGroup(t)
		ours, theirs := azureNewSite(t, group, "ours"), azureNewSite(t, group, "theirs")
		ours.section["cache_stopped_nodes"] = true
		if strings.Contains(t.Name(), "never_arrived") {
			// The provider waits this long for the VMs of a deployment that an earlier daemon may have begun.
			ours.section["tidelog"] = azureKeys{"vanish_timeout_s": 1, "start_timeout_s": 8}
		}
		return providertest.Fixture{
			New:   func() dispatch.Provider { return ours.start().provider },
			Other: func() dispatch.Provider { return theirs.start().provider },
			Lag:   group.Lag,
			Type:  "small",
		}
	})
}
