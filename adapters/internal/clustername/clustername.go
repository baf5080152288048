// Package clustername turns a cluster's name into a token that is safe in a file name, an S3 key and a NATS subject.
package clustername

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxToken leaves room for a prefix within the 255 bytes of a file or stream name.
const maxToken = 200

// Token keeps letters, digits, '-' and '_', and writes any other byte as '=' and two hex digits.
// Different names get different tokens.
func Token(name string) string {
	var token strings.Builder
	for _, c := range []byte(name) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_':
			token.WriteByte(c)
		default:
			fmt.Fprintf(&token, "=%02x", c)
		}
	}
	if token.Len() == 0 || token.Len() > maxToken {
		sum := sha256.Sum256([]byte(name))
		return fmt.Sprintf("%.160s==%x", token.String(), sum[:16])
	}
	return token.String()
}

// Only picks the one cluster that a place holds, given the tokens found there.
func Only(place string, tokens []string) (string, error) {
	switch len(tokens) {
	case 0:
		return "", fmt.Errorf("%s holds no tidelog history", place)
	case 1:
		return tokens[0], nil
	}
	return "", fmt.Errorf("%s holds several clusters (%q): pick one with --cluster", place, tokens)
}
