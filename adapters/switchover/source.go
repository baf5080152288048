package switchover

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A source is what a head installs tidelog from: a URL, or files that are sent to it.
type source struct {
	// origin names the source from any directory.
	origin string
	url    string
	// files are wheels of one version, or else this program's binary.
	files  []string
	binary bool
	digest string
}

// remoteDir changes with the files' content. So pip finds no older wheel there, and a container, which goes on seeing
// a mounted file that has been replaced, gets a new mount. It is outside installDir, as docker makes it for root.
func (s source) remoteDir() string { return installDir + "-" + s.digest }

func (s source) isWheelURL() bool {
	parsed, err := url.Parse(s.url)
	return err == nil && strings.HasSuffix(parsed.Path, ".whl")
}

// version is "" where the names do not tell it.
func (s source) version() string {
	name := ""
	if parsed, err := url.Parse(s.url); err == nil {
		name = parsed.Path
	}
	if len(s.files) > 0 {
		name = s.files[0]
	}
	if found := linuxWheel.FindStringSubmatch(filepath.Base(name)); found != nil {
		return found[1]
	}
	return ""
}

// mayHoldSecret reports whether the URL has a user, or a query such as that of a signed URL.
func (s source) mayHoldSecret() bool {
	parsed, err := url.Parse(s.url)
	return err != nil || parsed.User != nil || parsed.RawQuery != ""
}

// findSource takes what --wheel names, or else the origin of the running program.
func findSource(wheel string, self Program) (source, error) {
	if wheel != "" {
		return sourceAt(wheel)
	}
	if found, err := originOf(self); err == nil {
		return found, nil
	}
	if self.OS != "linux" {
		return source{}, errors.New("the head needs a tidelog for Linux, and none was found beside the wheel that " +
			"this one came from: name one with --wheel PATH, DIR or URL, such as `--wheel dist`")
	}
	return withDigest(source{files: []string{self.Path}, binary: true})
}

func sourceAt(wheel string) (source, error) {
	if scheme, _, isURL := strings.Cut(wheel, "://"); isURL {
		if !slices.Contains([]string{"https", "http", "file"}, scheme) {
			return source{}, fmt.Errorf("--wheel: pip cannot fetch from %s://: give an https URL, or a file", scheme)
		}
		return source{origin: wheel, url: wheel}, nil
	}
	path, err := filepath.Abs(wheel)
	if err != nil {
		return source{}, err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return source{}, fmt.Errorf("--wheel %s: %w", wheel, errors.Unwrap(err))
	case info.IsDir():
		return newestIn(path, "")
	case !linuxWheel.MatchString(filepath.Base(path)):
		return source{}, fmt.Errorf("--wheel %s: the head needs a wheel of tidelog for Linux, under the name that it "+
			"was built with: tidelog-VERSION-py3-none-manylinux….whl", wheel)
	}
	return withDigest(source{origin: path, files: []string{path}})
}

// linuxWheel captures the version. The name must be safe in a shell, as Ray does not quote a mount's remote path.
var linuxWheel = regexp.MustCompile(`^tidelog-([\w.+]+)-[\w.-]*linux[\w.]*\.whl$`)

// newestIn takes a directory's Linux wheels of one version: the given one, or else the highest.
func newestIn(dir, version string) (source, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return source{}, fmt.Errorf("--wheel: %w", err)
	}
	byVersion, highest := map[string][]string{}, ""
	for _, entry := range entries {
		if name := linuxWheel.FindStringSubmatch(entry.Name()); name != nil {
			byVersion[name[1]] = append(byVersion[name[1]], filepath.Join(dir, entry.Name()))
			highest = slices.MaxFunc([]string{name[1], cmp.Or(highest, name[1])}, compareVersions)
		}
	}
	files := byVersion[cmp.Or(version, highest)]
	if len(files) == 0 {
		return source{}, fmt.Errorf("--wheel %s: it holds no wheel of tidelog for Linux: `make dist` builds them", dir)
	}
	return withDigest(source{origin: dir, files: files})
}

var versionParts = regexp.MustCompile(`\d+|[a-z]+`)

// compareVersions orders versions as pip does, in the forms that tidelog's builds have.
func compareVersions(a, b string) int { return slices.Compare(versionKey(a), versionKey(b)) }

func versionKey(version string) (key []int) {
	const final = -2
	phases := map[string]int{"dev": -6, "a": -5, "b": -4, "rc": -3, "post": -1}
	public, local, _ := strings.Cut(version, "+")
	for _, part := range versionParts.FindAllString(public, -1) {
		number, err := strconv.Atoi(part)
		if err != nil {
			number = phases[part]
		}
		key = append(key, number)
	}
	// A build between releases has the time of its commit here.
	built, _ := strconv.Atoi(versionParts.FindString(local))
	return append(key, final, built)
}

func withDigest(s source) (source, error) {
	hash := sha256.New()
	for _, path := range s.files {
		file, err := os.Open(path)
		if err != nil {
			return source{}, err
		}
		_, err = io.Copy(hash, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return source{}, err
		}
	}
	s.digest = hex.EncodeToString(hash.Sum(nil)[:4])
	return s, nil
}

var errNoOrigin = errors.New("not installed from a wheel that is still there")

// originOf finds the wheel that pip installed a program from, and the Linux wheels of that version beside it.
func originOf(self Program) (source, error) {
	address, version := installedFrom(self.Path)
	parsed, err := url.Parse(address)
	switch {
	case err != nil || !strings.HasSuffix(parsed.Path, ".whl"):
		return source{}, errNoOrigin
	case parsed.Scheme == "file":
		return newestIn(filepath.Dir(parsed.Path), version)
	case linuxWheel.MatchString(filepath.Base(parsed.Path)):
		return sourceAt(address)
	}
	return source{}, errNoOrigin
}

// installedFrom reads what pip noted when it installed a program from a file or a URL.
func installedFrom(program string) (address, version string) {
	const suffix = ".dist-info/direct_url.json"
	prefix := os.DirFS(filepath.Dir(filepath.Dir(program)))
	// These are the layouts of an environment or --user, of --user on macOS, and of --target.
	for _, packages := range []string{"lib*/python*/*-packages/", "lib/python/site-packages/", ""} {
		records, _ := fs.Glob(prefix, packages+"tidelog-*"+suffix)
		// With --target, the records of earlier versions stay.
		for _, record := range records {
			var direct struct{ URL string }
			text, _ := fs.ReadFile(prefix, record)
			found := strings.TrimPrefix(filepath.Base(strings.TrimSuffix(record, suffix)), "tidelog-")
			if json.Unmarshal(text, &direct) == nil && (version == "" || compareVersions(found, version) > 0) {
				address, version = direct.URL, found
			}
		}
	}
	return address, version
}
