package azuretest

// The sizes of VM that the location offers. Each is in the zones 1, 2 and 3, of which 3 is closed to the subscription.
const (
	Small = "Standard_D2s_v3"
	Large = "Standard_D8s_v3"
)

type size string

var sizes = []size{Small, Large}

func (s size) key() string { return string(s) }

func describeSize(s size) object {
	return object{
		"resourceType": "virtualMachines", "name": s,
		"locationInfo": []object{{"location": "WestUS2", "zones": []string{"2", "3", "1"}}},
		"restrictions": []object{{"type": "Zone", "restrictionInfo": object{"zones": []string{"3"}}}},
	}
}
