package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/macho"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
)

// The README follows this as the description.
const metadata = `Metadata-Version: 2.4
Name: tidelog
Version: %s
Summary: A drop-in replacement for Ray's cluster autoscaler that can explain itself
Keywords: ray,autoscaler,kuberay
License-Expression: Apache-2.0
License-File: LICENSE
License-File: THIRD_PARTY_NOTICES
Classifier: Environment :: Console
Classifier: Operating System :: MacOS
Classifier: Operating System :: POSIX :: Linux
Classifier: Programming Language :: Go
Classifier: Topic :: System :: Clustering
Description-Content-Type: text/markdown

`

// writeWheel packs the binary as a wheel's script, which installers put beside the environment's python.
func (p program) writeWheel(folder string) error {
	tags, tagsErr := p.platformTags()
	licence, licenceErr := os.ReadFile("LICENSE")
	readme, readmeErr := os.ReadFile("README.md")
	notices, noticesErr := p.notices()
	err := errors.Join(tagsErr, licenceErr, readmeErr, noticesErr)
	if err != nil {
		return err
	}
	about := []byte("Wheel-Version: 1.0\nGenerator: tidelog\nRoot-Is-Purelib: false\n")
	for _, tag := range tags {
		about = fmt.Appendf(about, "Tag: py3-none-%s\n", tag)
	}
	name := "tidelog-" + p.version
	members := []member{
		{name + ".data/scripts/tidelog", executable, p.binary},
		{name + ".dist-info/licenses/LICENSE", plain, licence},
		{name + ".dist-info/licenses/" + noticesName, plain, notices},
		{name + ".dist-info/METADATA", plain, append(fmt.Appendf(nil, metadata, p.version), readme...)},
		{name + ".dist-info/WHEEL", plain, about},
	}
	packed, err := zipped(append(members, record(name+".dist-info/RECORD", members)))
	if err != nil {
		return err
	}
	return write(folder, name+"-py3-none-"+strings.Join(tags, ".")+".whl", packed)
}

// platformTags returns where pip may install the binary, sorted as a wheel's name must have them.
func (p program) platformTags() ([]string, error) {
	if p.system == "linux" {
		// A static binary needs no C library, so these are the oldest that both processors have.
		machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[p.processor]
		return []string{"manylinux2014_" + machine, "manylinux_2_17_" + machine, "musllinux_1_1_" + machine}, nil
	}
	oldest, err := oldestMacOS(p.binary)
	machine := strings.Replace(p.processor, "amd64", "x86_64", 1)
	return []string{fmt.Sprintf("macosx_%d_0_%s", oldest, machine)}, err
}

// oldestMacOS returns the major version that the linker recorded, which rises with Go's releases.
func oldestMacOS(binary []byte) (uint32, error) {
	file, err := macho.NewFile(bytes.NewReader(binary))
	if err != nil {
		return 0, err
	}
	// LC_BUILD_VERSION holds 32-bit words: its kind, its size, the platform, and the oldest version as xxxx.yy.zz.
	const buildVersion = 0x32
	for _, load := range file.Loads {
		raw := load.Raw()
		if file.ByteOrder.Uint32(raw) == buildVersion {
			return file.ByteOrder.Uint32(raw[12:]) >> 16, nil
		}
	}
	return 0, errors.New("the binary does not say which macOS it needs")
}

// record lists the members and itself, so that installers can verify and remove them.
func record(name string, members []member) member {
	var lines []byte
	for _, m := range members {
		sum := sha256.Sum256(m.data)
		digest := base64.RawURLEncoding.EncodeToString(sum[:])
		lines = fmt.Appendf(lines, "%s,sha256=%s,%d\n", m.name, digest, len(m.data))
	}
	return member{name, plain, fmt.Appendf(lines, "%s,,\n", name)}
}

func zipped(members []member) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: packedAt}
		header.SetMode(m.mode)
		file, err := archive.CreateHeader(header)
		if err == nil {
			_, err = file.Write(m.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
