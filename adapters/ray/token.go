package ray

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// These are where Kubernetes puts the token that KubeRay projects for Ray, and the pod's own.
const (
	projectedTokenPath = "/var/run/secrets/ray.io/serviceaccount/token"
	podTokenPath       = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

// tokenPath looks where Ray does, in the same order.
func tokenPath(getenv func(string) string) string {
	switch {
	case getenv("RAY_AUTH_TOKEN_PATH") != "":
		return getenv("RAY_AUTH_TOKEN_PATH")
	case isOn(getenv("RAY_ENABLE_K8S_TOKEN_AUTH")):
		return projectedTokenPath
	case strings.EqualFold(getenv("RAY_AUTH_MODE"), "k8s"):
		return podTokenPath
	default:
		return filepath.Join(getenv("HOME"), ".ray", "auth_token")
	}
}

func readToken(getenv func(string) string) (string, error) {
	token := strings.TrimSpace(getenv("RAY_AUTH_TOKEN"))
	if token == "" {
		path := tokenPath(getenv)
		text, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("the head wants a token, but there is none; "+
				"set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH: %w", err)
		}
		token, _, _ = strings.Cut(strings.TrimSpace(string(text)), "\n")
		token = strings.TrimSpace(token)
		if token == "" {
			return "", fmt.Errorf("the head wants a token, but %s is empty", path)
		}
	}
	if strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		return "", errors.New("the Ray token holds characters other than printable ASCII")
	}
	return token, nil
}

// UsesToken reports whether the head of the latest view is sent a token.
func (c *Client) UsesToken() bool { return c.usesToken.Load() }
