package sshhosts

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
)

// Registry is where [Host.ServeImages] listens, on the host's own loopback.
const Registry = "127.0.0.1:5000"

// basePrograms are in every image.
const basePrograms = "bash sh cat chown cut env grep id ln ls mkdir printenv rm sleep stat touch"

// layOut fills the current folder with the programs that it is given, their libraries, and two users.
const layOut = `mkdir -p usr/bin usr/sbin etc root home/ray tmp var/lib
ln -s usr/bin bin
chmod 1777 tmp
touch root/.bashrc home/ray/.bashrc
chown -R 1000:100 home/ray
printf '%s\n' root:x:0:0::/root:/bin/bash ray:x:1000:100::/home/ray:/bin/bash > etc/passwd
printf '%s\n' root:x:0: users:x:100: > etc/group
for program; do cp "$(PATH=/usr/bin:/usr/sbin:/bin:/sbin type -P "$program")" usr/bin/; done
cp --parents $(ldd usr/bin/* | grep -o '/[^ ]*\.so[^ ]*' | sort -u) .
cp --parents -r /usr/lib/locale/C.utf8 .
`

// Image is a container image made of this machine's programs. It has the user ray, 1000:100, as Ray's images do.
type Image struct {
	Name string
	// Programs are added to a shell and the most common tools.
	Programs []string
	// Script changes the image's files. It runs on the host, in their top folder.
	Script string
	// Changes are lines of a Dockerfile, such as "USER ray".
	Changes []string
}

// Import gives the host's podman an image.
func (h *Host) Import(t testing.TB, image Image) {
	t.Helper()
	load := []string{"podman", "import", "--quiet", "--change", "ENV PATH=/usr/local/bin:/usr/bin"}
	for _, change := range image.Changes {
		load = append(load, "--change", change)
	}
	h.Run(t, strings.Join([]string{
		`set -eo pipefail; cd "$(mktemp -d)"; chmod 755 .`,
		"set -- " + basePrograms + " " + shellescape.QuoteCommand(image.Programs),
		layOut, image.Script,
		"tar -c . | " + shellescape.QuoteCommand(append(load, "-", image.Name)),
	}, "\n"))
}

// Publish puts an image, whose name has a tag, in the host's registry and nowhere else.
func (h *Host) Publish(t testing.TB, image Image) {
	t.Helper()
	folder := shellescape.Quote("registry/" + image.Name)
	image.Name = "localhost/unpublished"
	h.Import(t, image)
	h.Run(t, "mkdir -p "+folder+" && podman push --quiet "+image.Name+" dir:"+folder+" && podman rmi "+image.Name)
}

// ServeImages runs the host's registry until the test ends. A reboot cuts the host off from it.
func (h *Host) ServeImages(t testing.TB) {
	t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /v2/{name}/manifests/{tag}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		http.ServeFile(w, r, h.HomeFile("registry/"+r.PathValue("name")+":"+r.PathValue("tag")+"/manifest.json"))
	})
	routes.HandleFunc("GET /v2/{name}/blobs/{digest}", func(w http.ResponseWriter, r *http.Request) {
		found, _ := filepath.Glob(h.HomeFile("registry/*/" + strings.TrimPrefix(r.PathValue("digest"), "sha256:")))
		if len(found) == 0 {
			http.NotFound(w, r)
			return
		}
		http.ServeFile(w, r, found[0])
	})
	listener, err := listenIn(h.File("/proc/1/ns/net"), Registry)
	must(t, err)
	server := &http.Server{Handler: routes}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}
