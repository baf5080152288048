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
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/events"
)

// The settings of auth that name key files.
const privateKey, publicKey = "ssh_private_key", "ssh_public_key"

func (l *loader) computeHashes() {
	c, auths := l.config, l.hashedAuths()
	// The contents of files are left out, so that editing one never restarts Ray on a worker.
	files := rayhash.Sum(marshal(c.Mounts, c.SyncedFiles, c.RsyncExclude, c.RsyncFilter))
	for i := range c.Types {
		recipe, nodeType := &c.Types[i], &c.Policy.Types[i]
		l.hashLaunch(i, auths)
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

func (l *loader) hashLaunch(i int, auths []*tree.Node) {
	recipe, nodeType, nodeConfig := &l.config.Types[i], &l.config.Policy.Types[i], l.types[i].nodeConfig
	logged := func(hash raytags.Hash) string {
		if l.dialect.Processes {
			// A process has no machine but its resources and labels, and no updater to change them.
			return rayhash.Sum(marshal(hash.SHA256, nodeType.Resources, nodeType.Labels))
		}
		return hash.SHA256
	}
	written, read := auths[0], auths[len(auths)-1]
	recipe.LaunchHash = rayhash.Launch(nodeConfig, read)
	nodeType.LaunchHash = logged(recipe.LaunchHash)
	for _, auth := range auths[:len(auths)-1] {
		recipe.UnreadKeyHashes = append(recipe.UnreadKeyHashes, rayhash.Launch(nodeConfig, auth))
	}
	if written != read && !l.dialect.Processes {
		nodeType.KeylessHash = recipe.UnreadKeyHashes[0].SHA256
	}
	if bare := written.Without(privateKey).Without(publicKey); len(bare.Fields) < len(written.Fields) {
		nodeType.BareHash = logged(rayhash.Launch(nodeConfig, bare))
	}
}

// ConditionOf returns what a worker's launch hash tag says of it. The tag may be in the form of any version of Ray,
// with whichever key files could be read at its launch.
func (c *Config) ConditionOf(typeName, tag string) events.Condition {
	switch recipe := c.Type(typeName); {
	case recipe == nil:
	case recipe.LaunchHash.Is(tag):
		return events.Condition{LaunchHash: c.Policy.Type(typeName).LaunchHash}
	case slices.ContainsFunc(recipe.UnreadKeyHashes, func(hash raytags.Hash) bool { return hash.Is(tag) }):
		return events.Condition{LaunchHash: c.Policy.Type(typeName).KeylessHash}
	}
	return events.Condition{Unmatched: true}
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

// hashedAuths returns auth with each choice of path or text for the key files that can be read. The first has only
// paths. The last has every text, which is how Ray hashes it.
func (l *loader) hashedAuths() []*tree.Node {
	written := l.writtenAuth()
	auths := []*tree.Node{written}
	if l.options.Offline || l.config.Drivable() != nil {
		return auths
	}
	for i, field := range written.Fields {
		path := field.Value.Scalar()
		if path == "" || field.Key != privateKey && field.Key != publicKey {
			continue
		}
		key, err := readKey(l.expandHome(path))
		if err != nil {
			l.noteUnreadableKey(field.Key, l.expandHome(path), err)
			continue
		}
		l.config.origin.otherSecrets = append(l.config.origin.otherSecrets, key)
		for _, auth := range auths {
			withKey := *auth
			withKey.Fields = slices.Clone(auth.Fields)
			withKey.Fields[i].Value = tree.Text(key)
			auths = append(auths, &withKey)
		}
	}
	return auths
}

func (l *loader) noteUnreadableKey(setting, path string, err error) {
	c, s := l.config, l.top.section("auth")
	if c.Policy.Updaters && setting == privateKey {
		s.refuse(setting, "names a file that cannot be read: %v", withoutPath(err))
		return
	}
	c.Policy.UnreadableKeys = slices.Sorted(slices.Values(append(c.Policy.UnreadableKeys, setting)))
	c.origin.unreadableKeys = append(c.origin.unreadableKeys, path)
	if l.dialect.Stops {
		s.warn(setting, "names a file that cannot be read: %v. Until it can, a stopped worker with another "+
			"launch hash is neither reused nor terminated", withoutPath(err))
	}
}

// keyIsBack reports whether a key file can be read that could not when the config was.
func (c *Config) keyIsBack() bool {
	return slices.ContainsFunc(c.origin.unreadableKeys, func(path string) bool {
		_, err := readKey(path)
		return err == nil
	})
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
