package clusteryaml

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/rayhash"
	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
)

func (l *loader) computeHashes() {
	c := l.config
	auth, keyless := l.hashedAuth(), l.writtenAuth()
	// The contents of files are left out, so that editing one never restarts Ray on a worker.
	files := rayhash.Sum(marshal(c.Mounts, c.SyncedFiles, c.RsyncExclude, c.RsyncFilter))
	for i := range c.Types {
		recipe, nodeType := &c.Types[i], &c.Policy.Types[i]
		recipe.LaunchHash = rayhash.Launch(l.types[i].nodeConfig, auth)
		nodeType.LaunchHash = recipe.LaunchHash.SHA256
		if l.dialect.Processes {
			// A process has no machine but its resources and labels, and no updater to change them.
			nodeType.LaunchHash = rayhash.Sum(marshal(nodeType.LaunchHash, nodeType.Resources, nodeType.Labels))
		} else if hash := rayhash.Launch(l.types[i].nodeConfig, keyless); hash != recipe.LaunchHash {
			nodeType.KeylessHash = hash.SHA256
		}
		if !l.dialect.Standalone {
			setup := marshal(files,
				recipe.InitializationCommands, recipe.SetupCommands, recipe.StartCommands, recipe.Docker)
			nodeType.SetupHash = rayhash.Sum(setup)
		}
	}
	c.Policy.RecipeHash = rayhash.Sum(c.RecipeJSON())
	if !l.options.Offline && !l.dialect.Standalone {
		l.hashFiles()
	}
}

func marshal(values ...any) []byte {
	data, _ := json.Marshal(values) // strings and finite numbers always encode
	return data
}

func (l *loader) writtenAuth() *tree.Node {
	auth := tree.Overlay(l.top.section("auth").node, nil)
	if !l.top.has("auth") && l.dialect.SSHUser != "" {
		auth.Fields = []tree.Field{{Key: "ssh_user", Value: tree.Text(l.dialect.SSHUser)}}
	}
	return auth
}

// hashedAuth returns auth as Ray hashes it, with the text of each key file in place of its path.
func (l *loader) hashedAuth() *tree.Node {
	s, auth := l.top.section("auth"), l.writtenAuth()
	if l.options.Offline || l.config.Drivable() != nil {
		return auth
	}
	for i, field := range auth.Fields {
		path := field.Value.Scalar()
		if path == "" || field.Key != "ssh_private_key" && field.Key != "ssh_public_key" {
			continue
		}
		key, err := readKey(l.expandHome(path))
		if err == nil {
			auth.Fields[i].Value = tree.Text(key)
			l.config.origin.otherSecrets = append(l.config.origin.otherSecrets, key)
		} else if l.config.Policy.Updaters && field.Key == "ssh_private_key" {
			s.refuse(field.Key, "names a file that cannot be read: %v", withoutPath(err))
		}
	}
	return auth
}

func readKey(path string) (string, error) {
	const largestKey = 64 << 10
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > largestKey {
		return "", errors.New("it is not a key file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, largestKey))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

func (l *loader) hashFiles() {
	c := l.config
	mounts := tree.Overlay(l.top.section("file_mounts").node, nil)
	slices.SortStableFunc(mounts.Fields, func(a, b tree.Field) int {
		return strings.Compare(a.Value.Text, b.Value.Text)
	})
	var files rayhash.Files
	for _, field := range mounts.Fields {
		files.Mounts = append(files.Mounts, l.expandHome(field.Value.Text))
	}
	for _, path := range slices.Sorted(slices.Values(c.SyncedFiles)) {
		files.Synced = append(files.Synced, l.expandHome(path))
	}
	mounted, all, err := files.Contents()
	if fault, ok := errors.AsType[*rayhash.MountError](err); ok {
		switch {
		case !c.Policy.Updaters || c.Drivable() != nil:
		case fault.Index < len(mounts.Fields):
			line := mounts.Fields[fault.Index].Line
			l.failAt(line, "file_mounts: the local path of this entry cannot be read: %v", fault)
		default:
			l.top.refuse("cluster_synced_files", "names a path that cannot be read: %v", fault)
		}
		return
	}
	c.ContentsHash = all
	c.RuntimeHash = rayhash.Runtime(mounts, l.worker.SetupCommands, l.worker.StartCommands, mounted)
	c.RuntimeHashV2 = c.RuntimeHash
	if !l.dialect.ListedHosts {
		setupTwice := slices.Concat(l.sharedSetup, l.worker.SetupCommands)
		c.RuntimeHashV2 = rayhash.Runtime(mounts, setupTwice, l.worker.StartCommands, mounted)
	}
	if c.SyncContinuously && c.Policy.Updaters {
		c.Policy.FilesHash, c.origin.files = all.SHA256, files
	}
}
