// Package azuretest is a stand-in for Azure Resource Manager, against which Ray's provider and Azure's SDK run
// unchanged. It has what makes the real one hard: operations that end later, pages, nested errors, throttling,
// reserved NICs, failed VMs and evictions. It reads a deployment's parameters, and builds what Ray's template would.
package azuretest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const (
	host         = "management.azure.com"
	subscription = "00000000-0000-0000-0000-000000000001"
	location     = "westus2"
	token        = "dummy-token"
	// UniqueID is the provider's unique_id, which is part of each VM's name.
	UniqueID = "c0de"
)

// Ray's constructor asks the clouds' metadata addresses where it runs. The function is replaced as its module loads,
// as importing Ray here would slow every Python down. The SDK comes last, so that it shadows nothing of Ray's.
const siteCustomize = `
import importlib.machinery
import sys

sys.path.append(%q)


class ImportHook:
    def find_spec(self, name, path, target=None):
        # Compiling the SDK takes seconds, so its bytecode is kept whatever the environment says.
        sys.dont_write_bytecode = not name.startswith("azure.")
        if not name.endswith(".usage.usage_lib"):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_replace(module):
            load(module)
            module.get_cloud_from_metadata_requests = lambda: "unknown"

        spec.loader.exec_module = load_and_replace
        return spec


sys.meta_path.insert(0, ImportHook())
`

const azureCLI = `#!/bin/sh
echo '{"accessToken": "` + token + `", "expiresOn": "2099-01-01 00:00:00.000000"}'
`

// Cloud is one subscription.
type Cloud struct {
	// Modules is a folder on PYTHONPATH.
	Modules string

	mutex  sync.Mutex
	groups []*Group
	serial int
}

// NeedSDK ends the test unless scripts/azure-sdk.sh has run.
func NeedSDK(t testing.TB) {
	t.Helper()
	testbed.Need(t, "ray")
	if _, err := os.Stat(sdk(t)); err != nil {
		testbed.Lacks(t, "Azure's SDK, which `scripts/azure-sdk.sh .tools/azure-sdk` unpacks")
	}
}

func sdk(t testing.TB) string { return filepath.Join(testbed.Root(t), ".tools", "azure-sdk") }

// Start serves until the test ends, and sets the environment for the test's children. The test must be isolated.
func Start(t testing.TB) *Cloud {
	t.Helper()
	cloud := &Cloud{Modules: t.TempDir()}
	for _, entry := range testbed.Impersonate(t, cloud, host) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	for name, text := range map[string]string{"sitecustomize.py": fmt.Sprintf(siteCustomize, sdk(t)), "az": azureCLI} {
		if err := os.WriteFile(filepath.Join(cloud.Modules, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	// Older Rays would ask the metadata address for a managed identity. The stand-in says that there is none.
	t.Setenv("AZURE_POD_IDENTITY_AUTHORITY_HOST", "https://"+host)
	t.Setenv("PYTHONPATH", cloud.Modules)
	t.Setenv("PATH", cloud.Modules+":"+os.Getenv("PATH"))
	return cloud
}

// NewGroup adds an empty resource group. Its misuse, such as a deployment over an existing VM, fails the test.
func (c *Cloud) NewGroup(t testing.TB) *Group {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	group := &Group{
		cloud: c, t: t, name: fmt.Sprint("Ray-Group-", c.next()),
		vms: map[string]*VM{}, parts: map[string]*Part{}, deployments: map[string]*deployment{},
		held: map[string]bool{}, doomed: map[string]*Error{},
	}
	c.groups = append(c.groups, group)
	t.Cleanup(func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.groups = slices.DeleteFunc(c.groups, func(each *Group) bool { return each == group })
	})
	return group
}

func (c *Cloud) next() int {
	c.serial++
	return c.serial
}
