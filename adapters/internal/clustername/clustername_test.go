package clustername

import (
	"regexp"
	"strings"
	"testing"
)

func TestTokensAreInertAndDistinct(t *testing.T) {
	inert, seen := regexp.MustCompile(`^[A-Za-z0-9_=-]{1,200}$`), map[string]string{}
	long := strings.Repeat("é", 300)
	for _, name := range []string{"", ".", "..", "a.b", "a=2eb", "a_b", "a b", "a/b", "*", ">", "a\r\nPUB x 0", long, long + "x"} {
		token := Token(name)
		if other, clash := seen[token]; clash || !inert.MatchString(token) {
			t.Errorf("%q became %q (as did %q: %v)", name, token, other, clash)
		}
		seen[token] = name
	}
	if got := Token("my_cluster-2"); got != "my_cluster-2" {
		t.Errorf("a plain name became %q", got)
	}
}
