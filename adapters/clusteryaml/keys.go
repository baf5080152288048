package clusteryaml

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// The keys that Ray knows, now or in the versions that wrote legacy files.
var (
	topKeys = []string{
		"cluster_name", "provider", "max_workers", "upscaling_speed", "idle_timeout_minutes", "auth", "docker",
		"head_node_type", "available_node_types", "file_mounts", "cluster_synced_files",
		"file_mounts_sync_continuously", "rsync_exclude", "rsync_filter", "metadata", "no_restart",
		"initialization_commands", "setup_commands", "head_setup_commands", "worker_setup_commands",
		"head_start_ray_commands", "worker_start_ray_commands", "head_node", "worker_nodes", "min_workers",
		"initial_workers", "autoscaling_mode", "target_utilization_fraction", "worker_default_node_type",
	}
	providerKeys = []string{
		"type", "region", "module", "head_ip", "worker_ips", "use_internal_ips", "namespace", "location",
		"resource_group", "tags", "subscription_id", "msi_identity_id", "msi_identity_principal_id", "subnet_id",
		"autoscaler_service_account", "autoscaler_role", "autoscaler_role_binding", "services", "cache_stopped_nodes",
		"availability_zone", "project_id", "security_group", "disable_node_updaters", "gcp_credentials", "cloudwatch",
		"aws_credentials", "key_pair", "use_external_head_ip", "external_head_ip", "coordinator_address",
		"use_node_id_as_ip", "disable_launch_config_check", "worker_liveness_check", "foreground_node_launch",
		"_config_cache_path", "_has_tpus", "unique_id", "msi", "nsg", "subnet", "gcs_address", "head_node_id",
		"launch_multiple", settingsKey,
	}
	authKeys   = []string{"ssh_user", "ssh_private_key", "ssh_public_key", "ssh_proxy_command"}
	dockerKeys = []string{
		"image", "container_name", "pull_before_run", "run_options", "head_image", "head_run_options", "worker_image",
		"worker_run_options", "disable_automatic_runtime_detection", "disable_shm_size_detection", "use_podman",
	}
	typeKeys = []string{
		"node_config", "resources", "min_workers", "max_workers", "idle_timeout_s", "labels",
		"initialization_commands", "worker_setup_commands", "docker", "priority",
	}
	typeDockerKeys = []string{"pull_before_run", "worker_image", "worker_run_options"}
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// letters drops a word's case and separators.
func letters(word string) string { return strings.ToLower(separators.Replace(word)) }

// Suggest returns the candidate that word is most likely a misspelling of, or "".
func Suggest(word string, candidates []string) string {
	const longestWord = 100
	if len(word) > longestWord {
		return ""
	}
	word = letters(word)
	// A longer word may have more slips, up to four.
	best, least := "", min(len(word)/4+2, len(word)/2+1, 5)
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(word, letters(candidate)); distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

// typoOf is a stricter [Suggest], for when a wrong guess does harm. It allows one wrong letter, a swapped pair, or two
// wrong letters in a long word. Three are enough to make another word, as from "start" to "stop".
func typoOf(word string, candidates []string) string {
	const longWord = 10
	guess := Suggest(word, candidates)
	if guess == "" {
		return ""
	}
	written, meant := []byte(letters(word)), []byte(letters(guess))
	distance := levenshtein.ComputeDistance(string(written), string(meant))
	slices.Sort(written)
	slices.Sort(meant)
	if distance <= 1 || distance == 2 && (len(meant) >= longWord || slices.Equal(written, meant)) {
		return guess
	}
	return ""
}

// sharingWords returns the candidate from which a key of several words differs only in its last word, or in lacking it.
func sharingWords(key string, candidates []string) string {
	for _, candidate := range candidates {
		stem := withoutLastWord(candidate)
		if strings.Contains(stem, "_") && (key == stem || withoutLastWord(key) == stem) {
			return candidate
		}
	}
	return ""
}

func withoutLastWord(key string) string { return key[:max(0, strings.LastIndexByte(key, '_'))] }
