package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"strings"
)

//go:embed assets/*.js assets/page.*
var assets embed.FS

// scripts share one scope, in this order. Modules would need files of their own, which a report lacks.
var scripts = []string{
	"format", "time", "source", "state", "address", "widgets", "paint", "chart", "spend", "search", "rows", "lanes",
	"answers", "overview", "lists", "pointer", "keys", "main",
}

func asset(name string) string {
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		panic(err) // the names are constants
	}
	return string(data)
}

// page returns the document, and the content security policy that lets only its own script and style run.
// A report's data is in base64, so nothing from a log is ever parsed as HTML. The served page has none.
func page(data []byte) (html, policy string) {
	script, style := `"use strict";`, asset("page.css")
	for _, name := range scripts {
		script += "\n" + asset(name+".js")
	}
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	policy = "default-src 'none'; script-src " + hash(script) + "; style-src " + hash(style) +
		"; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
	if data == nil {
		policy += "; connect-src 'self'"
	}
	return strings.NewReplacer(
		"{{policy}}", policy, "{{style}}", style, "{{script}}", script,
		"{{data}}", base64.StdEncoding.EncodeToString(data),
	).Replace(asset("page.html")), policy
}
