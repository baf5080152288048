package aws

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// parseNodeConfig reads boto3's arguments of RunInstances. Its errors name keys and never values.
func parseNodeConfig(nodeConfig json.RawMessage) (*ec2.RunInstancesInput, error) {
	decoder := json.NewDecoder(bytes.NewReader(nodeConfig))
	decoder.UseNumber()
	var fields map[string]any
	if len(nodeConfig) > 0 && decoder.Decode(&fields) != nil {
		return nil, nodeConfigProblem("node_config must be a mapping")
	}
	// These two are Ray's keys, not EC2's.
	delete(fields, "SubnetIds")
	delete(fields, "resources")
	input := &ec2.RunInstancesInput{}
	if err := assign(reflect.ValueOf(input).Elem(), fields, "node_config"); err != nil {
		return nil, nodeConfigProblem(err.Error())
	}
	if input.UserData != nil {
		// boto3 encodes it, whatever it holds; the Go SDK does not.
		*input.UserData = base64.StdEncoding.EncodeToString([]byte(*input.UserData))
	}
	if len(input.NetworkInterfaces) > 0 {
		// `ray up` copies the interfaces' groups to the top, where EC2 refuses them.
		input.SecurityGroupIds = nil
	}
	return input, nil
}

// assign differs from encoding/json in taking any spelling of a scalar that has one meaning, such as
// 0.5 for the string MaxPrice or "100" for VolumeSize, and in keeping values out of its errors.
func assign(target reflect.Value, value any, path string) error {
	switch {
	case value == nil:
		return nil
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return assign(target.Elem(), value, path)
	case target.Kind() == reflect.Slice:
		return assignList(target, value, path)
	case target.Kind() == reflect.Struct && target.Type() != reflect.TypeFor[time.Time]():
		return assignFields(target, value, path)
	}
	if want := assignScalar(target, value); want != "" {
		return fmt.Errorf("%s must be %s", path, want)
	}
	return nil
}

func assignList(target reflect.Value, value any, path string) error {
	items, ok := value.([]any)
	if !ok {
		return fmt.Errorf("%s must be a list", path)
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		if err := assign(target.Index(i), item, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

func assignFields(target reflect.Value, value any, path string) error {
	fields, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("%s must be a mapping", path)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		field := target.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, key) })
		if !field.CanSet() {
			return fmt.Errorf("%s has the key %q, which EC2 does not know", path, key)
		}
		if err := assign(field, fields[key], path+"."+key); err != nil {
			return err
		}
	}
	return nil
}

// assignScalar returns what the value should have been, or "" if it fits.
func assignScalar(target reflect.Value, value any) (want string) {
	var text string
	switch value.(type) {
	case string, json.Number, bool:
		text = fmt.Sprint(value)
	default:
		return "a single value"
	}
	switch target.Kind() {
	case reflect.String:
		target.SetString(text)
	case reflect.Bool:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return "true or false"
		}
		target.SetBool(truth)
	case reflect.Int32, reflect.Int64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 || target.OverflowInt(int64(number)) {
			return "a whole number within EC2's range"
		}
		target.SetInt(int64(number))
	case reflect.Struct:
		moment, ok := parseTime(text)
		if !ok {
			return "a time such as 2030-01-31T12:00:00Z"
		}
		target.Set(reflect.ValueOf(moment))
	default:
		return "left out, as tidelog cannot pass it on"
	}
	return ""
}

// parseTime takes a time without a zone as UTC, and a number as Unix time, as boto3 does.
func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if moment, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return moment, true
		}
	}
	seconds, err := strconv.ParseFloat(text, 64)
	return time.Unix(int64(seconds), 0).UTC(), err == nil && math.Abs(seconds) < 1<<40
}
