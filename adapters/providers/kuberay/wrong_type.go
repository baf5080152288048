package kuberay

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

const wholeNumber = "a whole number"

var schemaWords = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int32: wholeNumber, reflect.Int64: wholeNumber,
	reflect.String: "text", reflect.Slice: "a list", reflect.Map: "a mapping", reflect.Struct: "a mapping",
}

// wrongType says why a value does not fit the schema and what to do, as the rest of a sentence about its key.
func wrongType(written any, schema reflect.Type) string {
	number, _ := strconv.ParseFloat(fmt.Sprint(written), 64)
	text, isText := written.(string)
	switch wanted := schemaWords[schema.Kind()]; {
	case isText && (wanted == wholeNumber || schema.Kind() == reflect.Bool):
		return fmt.Sprintf("must be %s, and is the text %.64q: %s", wanted, text, cureForText(text, schema))
	case wanted == wholeNumber && number != math.Trunc(number):
		return fmt.Sprintf("must be %s, and is %v: round it", wanted, written)
	case wanted == wholeNumber && number > 0:
		return fmt.Sprintf("%v is out of range: use at most %d", written, uint64(1)<<(schema.Bits()-1)-1)
	case wanted == wholeNumber && number < 0:
		return fmt.Sprintf("%v is out of range: use 0 or more", written)
	default:
		return fmt.Sprintf("must be %s, and is %s: %s", wanted, describeValue(written), cureForShape(written, schema))
	}
}

func cureForText(text string, schema reflect.Type) string {
	_, notDigits := strconv.Atoi(text)
	switch isFlag := schema.Kind() == reflect.Bool; {
	case strings.ContainsAny(text, "${<"):
		return "fill in the variable first, as with envsubst or helm template"
	case isFlag && (text == "true" || text == "false"), !isFlag && notDigits == nil:
		return "remove the quotes"
	case isFlag:
		return "write one of the two, without quotes"
	}
	return "write it in digits, without a unit or quotes"
}

func cureForShape(written any, schema reflect.Type) string {
	_, isList := written.([]any)
	_, isMapping := written.(map[string]any)
	switch kind := schema.Kind(); {
	case kind == reflect.Slice:
		return "begin each entry with `- ` on a line of its own"
	case kind == reflect.Map || kind == reflect.Struct:
		return "write one `key: value` a line below it, without a dash"
	case isList || isMapping:
		return "give it a single value, and fill in any {{template}}"
	case kind == reflect.String:
		return "put it in quotes"
	}
	return "change the value"
}

// describeValue leaves text out, as it may be a secret.
func describeValue(written any) string {
	switch written.(type) {
	case string:
		return "text"
	case []any:
		return "a list"
	case map[string]any:
		return "a mapping"
	}
	return fmt.Sprint(written)
}
