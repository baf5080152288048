// Package rayhash computes the hashes that Ray keeps in a node's tags, so that either autoscaler accepts
// the other's nodes.
package rayhash

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"hash"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
)

// A hasher computes both forms at once.
type hasher struct{ sha256, sha1 hash.Hash }

func newHasher() hasher { return hasher{sha256: sha256.New(), sha1: sha1.New()} }

func (h hasher) Write(data []byte) (int, error) {
	h.sha1.Write(data)
	return h.sha256.Write(data)
}

func (h hasher) sum() raytags.Hash {
	text := base32.HexEncoding.WithPadding(base32.NoPadding).EncodeToString(h.sha256.Sum(nil))
	return raytags.Hash{SHA256: strings.ToLower(text), SHA1: hex.EncodeToString(h.sha1.Sum(nil))}
}

func sum(parts ...[]byte) raytags.Hash {
	h := newHasher()
	for _, part := range parts {
		_, _ = h.Write(part)
	}
	return h.sum()
}

// Sum hashes its parts, joined without separators, for tidelog's own use.
func Sum(parts ...[]byte) string { return sum(parts...).SHA256 }

// Launch is the ray-launch-config tag. In auth, the text of the key files takes the place of their paths.
func Launch(nodeConfig, auth *tree.Node) raytags.Hash {
	return sum(tree.ListOf(nodeConfig, auth).JSON())
}

// Runtime is the ray-runtime-config tag. Contents is the hash of the mounts alone.
func Runtime(mounts *tree.Node, setup, start []string, contents raytags.Hash) raytags.Hash {
	files, commands := mounts.JSON(), tree.ListOf(tree.Texts(setup), tree.Texts(start)).JSON()
	return raytags.Hash{
		SHA256: sum(files, commands, []byte(contents.SHA256)).SHA256,
		SHA1:   sum(files, commands, []byte(contents.SHA1)).SHA1,
	}
}
