package table_test

import (
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/table"
)

func TestEveryProviderOfAFileIsDriven(t *testing.T) {
	var refused []string
	for _, name := range append(table.Names(func(table.Provider) bool { return true }), "of_a_fork") {
		text := "provider: {type: " + name + ", module: a.B, head_ip: a, worker_ips: [b]}\n"
		if provider, _ := table.Find(name); !provider.ListedHosts {
			text += "head_node_type: head\navailable_node_types: {head: {resources: {}}}\n"
		}
		config, err := clusteryaml.Parse("c.yaml", []byte(text), clusteryaml.Options{Offline: true})
		if err != nil {
			t.Fatal(err)
		}
		if config.Drivable() != nil {
			refused = append(refused, name)
		}
	}
	if want := []string{"kuberay"}; !slices.Equal(refused, want) {
		t.Errorf("%v cannot be driven, want %v", refused, want)
	}
}
