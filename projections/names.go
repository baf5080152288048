package projections

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// hostPattern is the host name that EC2 gives an address, alone or in any domain.
var hostPattern = regexp.MustCompile(`^(?i)ip-(\d+)-(\d+)-(\d+)-(\d+)(?:\.[a-z][a-z0-9.-]*)?$`)

// respell turns the names that Ray, EC2 and kubectl print for a node into the one that the log has. It reports false
// for any other text, which may be a prefix.
func respell(text string) (name string, whole bool) {
	kind, pod, _ := strings.Cut(text, "/")
	switch {
	case (kind == "pod" || kind == "pods") && pod != "":
		return pod, true
	case text == "node:__internal_head__":
		return "head", true
	}
	address := hostPattern.ReplaceAllString(strings.TrimPrefix(text, "node:"), "$1.$2.$3.$4")
	withPort, err := netip.ParseAddrPort(address)
	if err == nil {
		return withPort.Addr().Unmap().String(), true
	}
	ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"))
	if err != nil {
		return text, false
	}
	return ip.Unmap().String(), true
}

// nameIn returns the name to look for, and whether it is a whole name. A whole name is never matched as a prefix:
// 10.0.0.1, long gone, does not mean a living 10.0.0.17. A host in worker_ips, or a node with exactly this name, comes
// before any other reading.
func (v view) nameIn(text string, ended []tenure) (name string, whole bool) {
	for _, nodeType := range v.Policy().Types {
		if slices.Contains(nodeType.Pool, text) {
			return text, true
		}
	}
	name, whole = respell(text)
	if name == text {
		return name, whole
	}
	known := slices.Concat(tenuresOf(v.Nodes()), tenuresOf(v.Ended()), ended)
	if len(matching(known, text, false)) > 0 {
		return text, true
	}
	for _, t := range known {
		if hostPattern.MatchString(text) && strings.HasPrefix(t.Name, text+".") {
			return t.Name, true
		}
	}
	return name, true
}

// nameAt is nameIn with the nodes that are long gone. It reads those only for a text that looks like an EC2 host name.
func (h *History) nameAt(ctx context.Context, v view, text string) (name string, whole bool) {
	var ended []tenure
	if hostPattern.MatchString(text) {
		// Damage in old records must not hide a living node. A search for an ended node reports the error later.
		ended, _ = h.endedBy(ctx, v.Now().Seq)
	}
	return v.nameIn(text, ended)
}
