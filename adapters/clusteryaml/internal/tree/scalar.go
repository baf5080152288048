package tree

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// longestNumber bounds the work of converting digits. Anything longer stays text.
const longestNumber = 400

// The number forms of YAML 1.1. Unlike in 1.2, a float needs a dot, and its exponent a sign.
var (
	intForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-+]?(0b[01]+|0x[0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*(:[0-5]?[0-9])*)$`)
	})
	floatForm = sync.OnceValue(func() *regexp.Regexp {
		const decimal = `([-+]?[0-9]+\.[0-9]*|\.[0-9]+)([eE][-+][0-9]+)?`
		const base60 = `[-+]?[0-9]+(:[0-5]?[0-9])+\.[0-9]*`
		return regexp.MustCompile(`^(` + decimal + `|` + base60 + `)$`)
	})
)

// resolve gives an unquoted scalar its type. Dates stay text, as JSON has none.
func resolve(text string, line int) *Node {
	node := &Node{Line: line, Text: text}
	switch text {
	case "", "~", "null", "Null", "NULL":
		node.Kind, node.Literal = Null, "null"
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		node.Kind, node.Literal = Bool, "true"
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		node.Kind, node.Literal = Bool, "false"
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		node.Kind, node.Literal = Float, "Infinity"
	case "-.inf", "-.Inf", "-.INF":
		node.Kind, node.Literal = Float, "-Infinity"
	case ".nan", ".NaN", ".NAN":
		node.Kind, node.Literal = Float, "NaN"
	default:
		node.Kind, node.Literal = resolveNumber(text)
	}
	return node
}

func resolveNumber(text string) (Kind, string) {
	if len(text) > longestNumber || !strings.Contains("+-.0123456789", text[:1]) {
		return String, ""
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(whole, 10) == text {
		return Int, text
	}
	// Underscores may follow the first digit anywhere.
	if strings.HasPrefix(strings.TrimLeft(text, "+-."), "_") {
		return String, ""
	}
	digits := strings.ReplaceAll(text, "_", "")
	places := strings.Split(strings.TrimLeft(digits, "+-"), ":")
	switch {
	case intForm().MatchString(digits):
		value, _ := new(big.Int).SetString(places[0], 0)
		for _, place := range places[1:] {
			sixtieths, _ := strconv.ParseInt(place, 10, 64)
			value.Add(value.Mul(value, big.NewInt(60)), big.NewInt(sixtieths))
		}
		if text[0] == '-' {
			value.Neg(value)
		}
		return Int, value.String()
	case floatForm().MatchString(digits):
		var value float64
		for _, place := range places {
			part, _ := strconv.ParseFloat(place, 64) // out of range gives an infinity, as in Python
			value = value*60 + part
		}
		if text[0] == '-' {
			value = -value
		}
		return Float, pythonFloat(value)
	}
	return String, ""
}

func pythonFloat(value float64) string {
	switch size := math.Abs(value); {
	case math.IsInf(value, 1):
		return "Infinity"
	case math.IsInf(value, -1):
		return "-Infinity"
	case math.IsNaN(value):
		return "NaN"
	case size != 0 && size < 1e-4, size >= 1e16:
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
