package switchover

const (
	stopRay    = "ray stop"
	startHead  = "ray start --head --port=6379"
	scaleHead  = " --autoscaling-config=~/ray_bootstrap_config.yaml"
	objectPort = " --object-manager-port=8076"
	dashboard  = " --dashboard-host=0.0.0.0"
)

var (
	cloudHead = []string{stopRay, "ulimit -n 65536; " + startHead + objectPort + scaleHead + dashboard}
	plainHead = []string{stopRay, "ulimit -n 65536; " + startHead + scaleHead + dashboard}
)

// defaultCommands has, by provider and key, the lists that Ray 2.54 takes where a file has none.
var defaultCommands = map[string]map[string][]string{
	"aws": {
		startCommands.Last(): cloudHead,
		setupCommands.Last(): {"pip install 'boto3>=1.4.8'"},
	},
	"gcp": {
		startCommands.Last(): cloudHead,
		setupCommands.Last(): {"pip install google-api-python-client==1.7.8"},
	},
	"azure": {
		startCommands.Last():  cloudHead,
		initialization.Last(): {"touch ~/.sudo_as_admin_successful"},
		setupCommands.Last(): {"pip install -U azure-core==1.35.0 azure-identity==1.23.1 azure-mgmt-compute==35.0.0 " +
			"azure-mgmt-network==29.0.0 azure-mgmt-resource==24.0.0 azure-common==1.1.28 msrest==0.7.1 " +
			"msrestazure==0.6.4.post1"},
	},
	"local":   {startCommands.Last(): {stopRay, "ulimit -c unlimited; " + startHead + scaleHead}},
	"vsphere": {startCommands.Last(): plainHead},
	// Ray 2.54 no longer has this provider.
	"kubernetes": {startCommands.Last(): plainHead},
}
