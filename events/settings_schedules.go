package events

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const scheduleExample = `{days: [mon-fri], from: "08:00", to: "19:00", zone: Europe/Berlin, set: {max_workers: 20}}`

// What a schedule may set, for the cluster and for a node type. The other settings are timeouts for faults and the
// pacing of provider calls, which do not depend on the time of day.
var (
	schedulable = []string{
		"conserve_gpu_nodes", "consolidate", headroomKey, "idle_timeout_minutes", "leak_expiry_s", costKey,
		"max_node_age_s", resourcesKey, "max_workers", "outdated_grace_s", "over_limit_grace_s", "request_expiry_s",
		"return_to_preferred_s", "upscaling_speed",
	}
	schedulablePerType = []string{"idle_timeout_s", "max_workers", "min_workers", "price_per_hour", "priority"}
)

func (p *Policy) setSchedules(v value) error {
	const mostSchedules = 32
	entries, err := v.entries(mostSchedules)
	if err != nil {
		return err
	}
	var schedules []Schedule
	var unknownType error
	for _, entry := range entries {
		schedule, err := p.readSchedule(entry)
		if err != nil && !errors.Is(err, ErrNoSuchType) {
			return err
		}
		schedules, unknownType = append(schedules, schedule), cmp.Or(unknownType, err)
	}
	p.Schedules = schedules
	return unknownType
}

func (p *Policy) readSchedule(entry value) (Schedule, error) {
	record, err := entry.record(scheduleExample, "days", "from", "to", "zone", "set")
	switch {
	case err != nil:
		return Schedule{}, err
	case record["zone"].node == nil:
		return Schedule{}, entry.errorf("zone is missing: say whose clock counts, such as Europe/Berlin or UTC")
	case record["set"].node == nil:
		return Schedule{}, entry.errorf("set is missing: say what changes, as in set: {max_workers: 20}")
	case (record["from"].node == nil) != (record["to"].node == nil):
		return Schedule{}, entry.errorf("it has only one of from and to: give both, or neither for whole days")
	}
	days, daysErr := readDays(record["days"])
	from, fromErr := readTimeOfDay(record["from"], 0)
	to, toErr := readTimeOfDay(record["to"], minutesPerDay)
	if from == minutesPerDay {
		fromErr = record["from"].errorf(`24:00 ends a day: write "00:00", and name the day that then begins`)
	}
	zone, zoneErr := readZone(record["zone"])
	settings, setErr := p.readScheduled(record["set"])
	return Schedule{Days: days, From: from, To: to, Zone: zone, Set: settings},
		cmp.Or(daysErr, fromErr, toErr, zoneErr, setErr)
}

var namesOfSpans = map[string]string{
	"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun", "weekend": "sat-sun",
}

func readDays(v value) ([]time.Weekday, error) {
	const mostEntries = 14
	entries, err := v.entries(mostEntries)
	if v.node == nil {
		entries = []value{{node: &yaml.Node{Kind: yaml.ScalarNode, Value: "daily"}}}
	}
	if len(entries) == 0 {
		return nil, cmp.Or(err, v.errorf("it is empty: name some, or leave it out for every day"))
	}
	days := map[time.Weekday]bool{}
	for _, entry := range entries {
		entry.place = v.place
		for written := range strings.SplitSeq(entry.flow(), ",") {
			span := strings.ToLower(strings.TrimSpace(written))
			span = strings.ReplaceAll(cmp.Or(namesOfSpans[span], span), "–", "-")
			firstName, lastName, isRange := strings.Cut(span, "-")
			if !isRange {
				lastName = firstName
			}
			day, last := weekday(firstName), weekday(lastName)
			if day < 0 || last < 0 {
				return nil, entry.errorf("%.40q is not a day: write names such as [mon, wed] or [mon-fri]", written)
			}
			for ; day != last; day = (day + 1) % 7 {
				days[day] = true
			}
			days[last] = true
		}
	}
	return slices.Sorted(maps.Keys(days)), nil
}

// weekday takes three or more letters of an English name, and gives -1 for anything else.
func weekday(name string) time.Weekday {
	name = strings.TrimSpace(name)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), name) {
			return day
		}
	}
	return -1
}

// readTimeOfDay gives minutes after midnight.
func readTimeOfDay(v value, otherwise int) (int, error) {
	if v.node == nil {
		return otherwise, nil
	}
	text := strings.ToLower(strings.ReplaceAll(v.text(), " ", ""))
	if text == "24:00" || text == "24:00:00" {
		return minutesPerDay, nil
	}
	for _, layout := range []string{"15:04", "15:04:05", "3pm", "3:04pm"} {
		parsed, err := time.Parse(layout, text)
		if err == nil && parsed.Second() == 0 {
			return parsed.Hour()*60 + parsed.Minute(), nil
		}
	}
	return 0, v.errorf(`%.40q is not a time of day: write hours and minutes in quotes, such as "08:00"`, v.flow())
}

func readZone(v value) (string, error) {
	name := v.text()
	if strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT") {
		return "UTC", nil
	}
	// "Local" differs from one machine to the next, and "EST" has no summer time.
	if !strings.Contains(name, "/") {
		return "", v.errorf("%.40q names no place: write a zone such as America/New_York, or UTC", name)
	}
	_, err := time.LoadLocation(name)
	if err != nil {
		return "", v.errorf("%.40q is unknown: spell it as the IANA database does, such as America/New_York", name)
	}
	return name, nil
}

// readScheduled checks each setting by applying it to a copy of the policy. It leaves out those of unknown node types,
// and returns the first of them as its error.
func (p *Policy) readScheduled(v value) (settings []Setting, unknownType error) {
	const mostSettings = 100
	fields, err := flatten(v, "")
	switch {
	case err != nil:
		return nil, err
	case len(fields) == 0:
		return nil, v.errorf("it is empty: say what changes, as in {max_workers: 20}")
	case len(fields) > mostSettings:
		return nil, v.errorf("it has %d settings: keep at most %d", len(fields), mostSettings)
	}
	scratch := p.During(nil)
	for _, each := range fields {
		err := each.checkSchedulable()
		if err != nil {
			return nil, err
		}
		err = scratch.setInPlace(each.key, each.flow())
		switch {
		case errors.Is(err, ErrNoSuchType):
			unknownType = cmp.Or(unknownType, each.errorf("%w%s", err, p.typeChoices()))
		case err != nil:
			return nil, each.errorf("%s", err.Error())
		default:
			settings = append(settings, Setting{Key: each.key, Value: each.flow()})
		}
	}
	return settings, unknownType
}

// flatten turns node_types: {gpu: {min_workers: 2}} into node_types.gpu.min_workers.
func flatten(v value, prefix string) (flat []field, _ error) {
	fields, err := v.fields("{max_workers: 20}")
	for _, each := range fields {
		each.key = prefix + each.key
		nested := each.key+"." == typePrefix || prefix == typePrefix ||
			prefix == "" && strings.HasPrefix(each.key, typePrefix)
		if !nested || !each.is(yaml.MappingNode) {
			flat = append(flat, each)
			continue
		}
		inner, err := flatten(each.value, each.key+".")
		if err != nil {
			return nil, err
		}
		flat = append(flat, inner...)
	}
	return flat, err
}

func (f field) checkSchedulable() error {
	name, allowed := f.key, schedulable
	choices := strings.Join(schedulable, ", ") + ", or " + typePrefix + "TYPE.KEY"
	if strings.HasPrefix(f.key, typePrefix) {
		name, allowed = f.key[strings.LastIndexByte(f.key, '.')+1:], schedulablePerType
		choices = typePrefix + "TYPE.KEY with " + strings.Join(schedulablePerType, ", ")
	}
	switch {
	case slices.Contains(allowed, name), strings.HasPrefix(f.key, resourcesKey+"."):
		return nil
	case slices.Contains(schedulablePerType, name):
		return f.errorf("%s is a setting of a node type: write %sTYPE.%s", name, typePrefix, name)
	}
	return f.errorf("a schedule cannot set %.80q: use one of %s", f.key, choices)
}

func (p *Policy) typeChoices() string {
	const mostListed = 12
	if len(p.Types) == 0 || len(p.Types) > mostListed {
		return ""
	}
	names := make([]string, len(p.Types))
	for i := range p.Types {
		names[i] = p.Types[i].Name
	}
	return ": use one of " + strings.Join(names, ", ")
}
