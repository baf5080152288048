package setup

import (
	"os/exec"
	"strings"
	"testing"
)

func FuzzQuoteSurvivesTwoShells(f *testing.F) {
	for _, seed := range []string{"", "a", "a b", "'", `"'\`, "$(echo x)", "`echo x`", "~", "*", "a=b", "-n", "x\ny\n", "!!", "#", "{a,b}", "é\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "\x00") {
			t.Skip("no argument can hold a NUL")
		}
		got, err := exec.Command("/bin/sh", "-c", words("/bin/sh", "-c", words("printf", "<%s>", text))).Output()
		if err != nil || string(got) != "<"+text+">" {
			t.Errorf("%q came out as %q, %v", text, got, err)
		}
	})
}
