// Package secrets finds the values of a recipe that may be secret, and blanks them in other text.
//
// It errs towards blanking: a value is spared only if it is short, or sits under a key that names a
// public thing. It is a second line of defence, for text that another system wrote.
package secrets

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// blanked stands where a secret was.
const blanked = "[redacted]"

// The shortest text that is blanked, by how sure it is to be secret. Blanking "1" or "true" would leave no message.
const (
	shortestCredential = 3
	shortestAssigned   = 6
	shortestValue      = 8
)

// publicKeys hold ids and words from a fixed vocabulary. They are in lower case.
var publicKeys = strings.Fields(`
	imageid instancetype subnetid subnetids securitygroupids securitygroups groups groupname keyname arn name
	launchtemplateid launchtemplatename version availabilityzone availability_zone region namespace type
	resourcetype markettype volumetype devicename spotinstancetype instanceinterruptionbehavior tenancy httptokens
	head_ip external_head_ip worker_ips apiversion kind generatename image imagepullpolicy restartpolicy protocol
	serviceaccount serviceaccountname priorityclassname secretname claimname operator effect key fieldpath resource
	resources verbs apigroup apigroups cpu memory medium
	module project_id machinetype acceleratortype runtimeversion topology sourceimage disktype subnetwork network
	provisioningmodel location resource_group vmsize imagepublisher imageoffer imagesku imageversion priority
	evictionpolicy msi nsg subnet`)

// scriptKeys hold shell text or environment values.
var scriptKeys = []string{"userdata", "command", "args", "env"}

type patterns struct{ secretName, assignment, flag, userInfo, anywhere, id, token *regexp.Regexp }

var pattern = sync.OnceValue(func() patterns {
	const name = `secret|token|passw|passphrase|credential|auth|[_-]key|apikey|privatekey|_pwd|_pass`
	const credentialName = `secret|token|passw(?:or)?d|passphrase|(?:api|access|secret|private|account)[_-]?key`
	const value = `("[^"]*"|'[^']*'|[^\s"';&|]+)`
	const secretFlag = `(?:-p|[\w-]*(?:` + name + `)[\w-]*|bearer|basic|login)`
	const flagValue = `("[^"]*"|'[^']*'|[^-\s"';&|][^\s"';&|]*)`
	const accessKey = `\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`
	const privateKey = `-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$)`
	return patterns{
		secretName: regexp.MustCompile(`(?i)` + name),
		assignment: regexp.MustCompile(`([\w.-]+)(=|"?: +)` + value),
		flag:       regexp.MustCompile(`(?i)(?:^|\s)` + secretFlag + ` +` + flagValue),
		userInfo:   regexp.MustCompile(`://(?:[^\s/@:]*:)?([^\s/@]+)@`),
		anywhere:   regexp.MustCompile(`(?s)` + accessKey + `|` + privateKey),
		token: regexp.MustCompile(`(?:(?i:bearer|basic) +|[?&](?:sig|key|code)=)([\w.~+/=%-]{12,})` +
			`|\b(ya29\.[\w.-]+|eyJ[\w-]+\.[\w-]+\.[\w-]*|AIza[\w-]{35})` +
			`|(?i:` + credentialName + `)\\?["']? *[=:] *b?\\?` + value),
		id: regexp.MustCompile(`^(ami|subnet|sg|vpc|lt|i|snap|vol|eni|cr|fs)-[0-9a-f]+$`),
	}
})

// Set is the secrets of one recipe. Once it is filled, it may be used from any goroutine.
type Set struct {
	// certain tells for each text whether it is blanked even if it is also public.
	certain map[string]bool
	public  map[string]bool
	scripts map[string]bool
	// foreign says that texts may also hold secrets that no config has.
	foreign bool
}

// NewSet returns an empty set.
func NewSet() *Set {
	return &Set{certain: map[string]bool{}, public: map[string]bool{}, scripts: map[string]bool{}}
}

// AddPublic spares names that the log holds anyway.
func (s *Set) AddPublic(names ...string) {
	for _, name := range names {
		s.public[name] = true
	}
}

// AddCredential adds text that is known to be secret.
func (s *Set) AddCredential(text string) { s.add(text, shortestCredential, true) }

// AddForeignCode prepares for the words of a program that finds credentials by itself: in the variables that it
// inherits, or from a file or a service. The latter are known only by their form, or the name in front of them.
func (s *Set) AddForeignCode(environment []string) {
	s.foreign = true
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		secret := pattern().secretName.MatchString(name) || strings.HasSuffix(name, "_PAT")
		if secret && !strings.HasPrefix(value, "/") {
			s.add(value, shortestAssigned, true)
		}
	}
}

// AddValues adds text that is not known to be public.
func (s *Set) AddValues(values ...string) {
	for _, value := range values {
		s.add(value, shortestValue, false)
	}
}

// add also takes the forms in which an API or a shell would quote the text.
func (s *Set) add(text string, shortest int, certain bool) {
	text = strings.TrimSpace(text)
	if len(text) < shortest || !certain && pattern().id.MatchString(text) {
		return
	}
	quoted := strconv.Quote(text)
	encoded, _ := json.Marshal(text) // a string always encodes
	inGo, inJSON := quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1])
	for _, form := range []string{text, inGo, inJSON, url.QueryEscape(text)} {
		s.certain[form] = s.certain[form] || certain
	}
}

// AddScripts adds shell text: whole, line by line, and the words in it that could be secrets on their own.
func (s *Set) AddScripts(scripts ...string) {
	for _, script := range scripts {
		if s.scripts[script] {
			continue
		}
		s.scripts[script] = true
		s.AddValues(script)
		if len(script) >= shortestValue {
			s.AddValues(base64.StdEncoding.EncodeToString([]byte(script)))
		}
		for line := range strings.Lines(script) {
			s.AddValues(line)
			s.addWords(line)
		}
	}
}

func (s *Set) addWords(line string) {
	for _, match := range pattern().assignment.FindAllStringSubmatch(line, -1) {
		switch value := strings.Trim(match[3], `"'`); {
		case strings.HasPrefix(value, "$"):
		case pattern().secretName.MatchString(match[1]):
			s.AddCredential(value)
		case match[2] == "=":
			s.add(value, shortestAssigned, false)
		}
	}
	for _, match := range pattern().flag.FindAllStringSubmatch(line, -1) {
		if value := strings.Trim(match[1], `"'`); !strings.HasPrefix(value, "$") {
			s.add(value, shortestAssigned, false)
		}
	}
	for _, match := range pattern().userInfo.FindAllStringSubmatch(line, -1) {
		s.add(match[1], shortestAssigned, true)
	}
	endsWord := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("\"'`;&|<>()=:@,?", c) }
	for _, word := range strings.FieldsFunc(line, endsWord) {
		if looksRandom(word) {
			s.AddValues(word)
		}
	}
}

// looksRandom tells a key or a password from the words that commands and error messages share.
func looksRandom(word string) bool {
	const longestWord = 15
	if word[0] == '$' || word[0] == '-' || !strings.ContainsFunc(word, unicode.IsLetter) {
		return false
	}
	mixed := strings.ContainsFunc(word, unicode.IsDigit) || strings.ContainsFunc(word[1:], unicode.IsUpper)
	return len(word) > longestWord || mixed
}

// AddJSON adds the strings of a node_config or a provider section, each judged by the keys above it.
func (s *Set) AddJSON(data []byte) {
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) == nil {
		s.walk(value, "", false, false)
	}
}

func (s *Set) walk(value any, key string, script, credential bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.walk(item, key, script, credential)
		}
	case map[string]any:
		// An environment variable or a tag carries its name beside its value.
		name, _ := value["name"].(string)
		tag, _ := value["Key"].(string)
		for inner, item := range value {
			inner = strings.ToLower(inner)
			secretName := pattern().secretName
			named := secretName.MatchString(inner) || inner == "value" && secretName.MatchString(name+" "+tag)
			s.walk(item, inner, script || slices.Contains(scriptKeys, inner), credential || named)
		}
	case json.Number:
		if credential {
			s.add(value.String(), shortestAssigned, true)
		} else if s.foreign && !slices.Contains(publicKeys, key) {
			s.AddValues(value.String())
		}
	case string:
		s.addField(value, key, script, credential)
	}
}

func (s *Set) addField(value, key string, script, credential bool) {
	switch {
	case slices.Contains(publicKeys, key):
		s.AddPublic(value)
		return
	case credential:
		s.AddCredential(value)
	case script && key == "value":
		s.add(value, shortestAssigned, false)
	}
	s.AddScripts(value)
	if key == "userdata" {
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
			s.AddScripts(string(decoded))
		}
	}
}

// Blank replaces the sets' secrets in text. Secrets that overlap are blanked as one, so that no part of either is left.
func Blank(text string, sets ...*Set) string {
	hidden := make([]bool, len(text))
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	for _, set := range sets {
		set.find(text, hide)
	}
	for _, match := range pattern().anywhere.FindAllStringIndex(text, -1) {
		hide(match[0], match[1])
	}
	for _, match := range pattern().userInfo.FindAllStringSubmatchIndex(text, -1) {
		hide(match[2], match[3])
	}
	var result strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			result.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			result.WriteString(blanked)
		}
	}
	return result.String()
}

func (s *Set) find(text string, found func(from, to int)) {
	if s.foreign {
		for _, match := range pattern().token.FindAllStringSubmatchIndex(text, -1) {
			for group := 2; group < len(match); group += 2 {
				found(match[group], match[group+1])
			}
		}
	}
	for secret, certain := range s.certain {
		if !certain && s.public[secret] {
			continue
		}
		for from := 0; ; from += len(secret) {
			at := strings.Index(text[from:], secret)
			if at < 0 {
				break
			}
			from += at
			found(from, from+len(secret))
		}
	}
}
