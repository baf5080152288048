package table_test

import (
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/table"
)

func TestAProviderWithoutADriverIsRefused(t *testing.T) {
	var driven []string
	for _, name := range append(table.Names(func(table.Provider) bool { return true }), "of_a_fork") {
		text := "provider: {type: " + name + ", head_ip: a, worker_ips: [b]}\n"
		if provider, _ := table.Find(name); !provider.ListedHosts {
			text += "head_node_type: head\navailable_node_types: {head: {resources: {}}}\n"
		}
		config, err := clusteryaml.Parse("c.yaml", []byte(text), clusteryaml.Options{Offline: true})
		if err != nil {
			t.Fatal(err)
		}
		if config.Drivable() == nil {
			driven = append(driven, name)
		}
	}
	if want := []string{"aws", "kubernetes", "local", "process", "readonly"}; !slices.Equal(driven, want) {
		t.Errorf("%v can be driven, want %v", driven, want)
	}
}
