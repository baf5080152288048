// Package rayhash computes the hashes that Ray keeps in a node's tags, so that either autoscaler accepts
// the other's nodes.
package rayhash

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"

	"github.com/tidelog/tidelog/adapters/clusteryaml/internal/tree"
)

// Sum hashes its parts, joined without separators.
func Sum(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	return encode(hash.Sum(nil))
}

func encode(digest []byte) string {
	return strings.ToLower(base32.HexEncoding.WithPadding(base32.NoPadding).EncodeToString(digest))
}

// Launch is the ray-launch-config tag. In auth, the text of the key files takes the place of their paths.
func Launch(nodeConfig, auth *tree.Node) string { return Sum(tree.ListOf(nodeConfig, auth).JSON()) }

// Runtime is the ray-runtime-config tag. Contents is the hash of the mounts alone.
func Runtime(mounts *tree.Node, setup, start []string, contents string) string {
	return Sum(mounts.JSON(), tree.ListOf(tree.Texts(setup), tree.Texts(start)).JSON(), []byte(contents))
}
