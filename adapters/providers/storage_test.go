package providers

import "testing"

func TestAVolumeOnTheRootsDeviceIsRecognised(t *testing.T) {
	const mounts = `600 500 254:0 /var/lib/containers/storage/vfs/dir/1a2b / rw - ext4 /dev/vda rw
601 600 254:0 /home/ray/tidelog-logs /var/lib/tidelog rw - ext4 /dev/vda rw
602 600 254:0 /srv /ray\040logs rw - ext4 /dev/vda rw
`
	for dir, want := range map[string]bool{
		"/var/lib/tidelog": true, "/var/lib/tidelog/fleet": true, "/ray logs/fleet": true,
		"/var/lib": false, "/var/lib/tidelog-old": false,
	} {
		if inVolume(dir, mounts) != want {
			t.Errorf("inVolume(%q) is not %t", dir, want)
		}
	}
}
