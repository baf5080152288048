package bench

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"
)

const (
	oneDay = 24 * time.Hour
	// longestTrace leaves a simulation the time to finish its work.
	longestTrace = 60 * oneDay
	// openbBegins is where the published trace gets going. Before that it has 27 pods in 115 days.
	openbBegins = 115 * oneDay
	gib         = 1 << 30
)

// A shape is CPUs, bytes of memory and GPUs.
type shape [3]float64

// The nodes that traces are replayed on. The second is EC2's p3.2xlarge.
var eightGPUs, oneGPU = shape{128, 768 * gib, 8}, shape{8, 61 * gib, 1}

func (s shape) resources() map[string]float64 {
	return map[string]float64{"CPU": s[0], "memory": s[1], "GPU": s[2]}
}

type tracedTask struct {
	at, runs time.Duration
	needs    shape
}

// A workTrace is tasks in the order of their submission, and the node that they run on.
type workTrace struct {
	tasks []tracedTask
	node  shape
}

func (w workTrace) length() (end time.Duration) {
	for _, task := range w.tasks {
		end = max(end, task.at+task.runs)
	}
	return end
}

// noWaitingBound returns the node-hours of having, at each moment, the fewest whole nodes that cover the total demand.
func (w workTrace) noWaitingBound() (hours float64) {
	type change struct {
		at    time.Duration
		sign  float64
		needs shape
	}
	var changes []change
	for _, task := range w.tasks {
		changes = append(changes, change{task.at, 1, task.needs}, change{task.at + task.runs, -1, task.needs})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var demand shape
	for i, each := range changes[:len(changes)-1] {
		const roundingError = 1e-6
		nodes := 0.0
		for r := range demand {
			demand[r] += each.sign * each.needs[r]
			nodes = max(nodes, math.Ceil(demand[r]/w.node[r]-roundingError))
		}
		hours += nodes * (changes[i+1].at - each.at).Hours()
	}
	return hours
}

// contentOf reads a file, gzipped or not.
func contentOf(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil || !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(unzipped)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be unzipped: %w", path, err)
	}
	return data, nil
}

// A csvRow is one line of a trace. It keeps the first mistake that is found in it.
type csvRow struct {
	header, cells []string
	err           error
}

func (r *csvRow) text(column string) string { return r.cells[slices.Index(r.header, column)] }

func (r *csvRow) number(column string) float64 {
	value, err := strconv.ParseFloat(r.text(column), 64)
	if err != nil || !(value >= 0 && value < 1e9) {
		r.err = cmp.Or(r.err, fmt.Errorf("%s is %q: write a number from 0 to a billion", column, r.text(column)))
	}
	return value
}

func (r *csvRow) seconds(column string) time.Duration {
	return time.Duration(r.number(column) * float64(time.Second))
}

// pod gives no run time for one that was never scheduled.
func (r *csvRow) pod() tracedTask {
	if r.text("scheduled_time") == "" {
		return tracedTask{}
	}
	gpus := r.number("num_gpu") * r.number("gpu_milli") / 1000
	return tracedTask{
		at: r.seconds("creation_time"), runs: r.seconds("deletion_time") - r.seconds("scheduled_time"),
		needs: shape{r.number("cpu_milli") / 1000, r.number("memory_mib") * (1 << 20), gpus},
	}
}

// request gives each a GPU, and a CPU as Ray does by default.
func (r *csvRow) request() tracedTask {
	created, err := time.Parse(time.DateTime, r.text("gmt_create"))
	if err != nil {
		r.err = fmt.Errorf("gmt_create is %q: write a time such as 2024-11-15 16:57:50", r.text("gmt_create"))
	}
	if r.text("exec_time_seconds") == "" {
		return tracedTask{}
	}
	return tracedTask{at: created.Sub(time.Unix(0, 0)), runs: r.seconds("exec_time_seconds"), needs: shape{1, 0, 1}}
}

var (
	openbColumns = []string{
		"cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "creation_time", "deletion_time", "scheduled_time",
	}
	genAIColumns = []string{"gmt_create", "exec_time_seconds"}
)

// readTrace reads a CSV in the format of Alibaba's openb or GenAI trace.
func readTrace(path string) (trace workTrace, err error) {
	data, err := contentOf(path)
	if err != nil {
		return trace, err
	}
	lines := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	header, _ := lines.Read()
	lacks := func(column string) bool { return !slices.Contains(header, column) }
	taskOf := (*csvRow).pod
	switch {
	case !slices.ContainsFunc(openbColumns, lacks):
		trace.node = eightGPUs
	case !slices.ContainsFunc(genAIColumns, lacks):
		trace.node, taskOf = oneGPU, (*csvRow).request
	default:
		return trace, fmt.Errorf("%s: the first line must name the columns %s (openb) or %s (GenAI)",
			path, openbColumns, genAIColumns)
	}
	for {
		cells, err := lines.Read()
		if errors.Is(err, io.EOF) {
			return trace.trimmed(path)
		} else if err != nil {
			return trace, fmt.Errorf("%s: %w", path, err)
		}
		row := &csvRow{header: header, cells: cells}
		task := taskOf(row)
		if err := cmp.Or(row.err, task.check(trace.node)); err != nil {
			line, _ := lines.FieldPos(0)
			return trace, fmt.Errorf("%s:%d: %w", path, line, err)
		}
		if task.runs > 0 {
			trace.tasks = append(trace.tasks, task)
		}
	}
}

func (t tracedTask) check(node shape) error {
	switch gpus := t.needs[2]; {
	case t.runs < 0:
		return errors.New("deletion_time is before scheduled_time")
	case t.needs[0] > node[0] || t.needs[1] > node[1] || gpus > node[2]:
		return fmt.Errorf("the pod needs more than a node's %g CPUs, %g GiB and %g GPUs", node[0], node[1]/gib, node[2])
	case gpus > 1 && gpus != math.Trunc(gpus):
		return fmt.Errorf("the pod needs %g GPUs, and Ray takes a fraction of one or a whole number", gpus)
	}
	return nil
}

// trimmed sorts the tasks, and has the first one come at 0.
func (w workTrace) trimmed(path string) (workTrace, error) {
	if len(w.tasks) == 0 {
		return w, fmt.Errorf("%s has no row with a run time", path)
	}
	slices.SortStableFunc(w.tasks, func(a, b tracedTask) int { return cmp.Compare(a.at, b.at) })
	if w.node == eightGPUs && w.tasks[len(w.tasks)-1].at >= openbBegins {
		w.tasks = slices.DeleteFunc(w.tasks, func(task tracedTask) bool { return task.at < openbBegins })
	}
	first := w.tasks[0].at
	for i := range w.tasks {
		w.tasks[i].at -= first
	}
	if w.length() > longestTrace {
		return w, fmt.Errorf("%s lasts %d days: cut it to %d", path, w.length()/oneDay, longestTrace/oneDay)
	}
	return w, nil
}

// A spotTrace is how many spot instances are to be had at each step.
type spotTrace struct {
	step  time.Duration
	stock []int
}

// readSpotTrace reads a file in the format of SkyPilot's spot traces.
func readSpotTrace(path string) (spotTrace, error) {
	const mostInstances = 1000
	data, err := contentOf(path)
	if err != nil {
		return spotTrace{}, err
	}
	var file struct {
		Metadata struct {
			GapSeconds float64 `json:"gap_seconds"`
		} `json:"metadata"`
		Data []int `json:"data"`
	}
	err = json.Unmarshal(data, &file)
	switch gap := file.Metadata.GapSeconds; {
	case err != nil || gap < 1 || len(file.Data) == 0:
		const form = `{"metadata": {"gap_seconds": 300}, "data": [4, 4, 0]}`
		return spotTrace{}, errors.Join(fmt.Errorf("%s is not one JSON file of the form %s", path, form), err)
	case slices.Min(file.Data) < 0 || slices.Max(file.Data) == 0 || slices.Max(file.Data) > mostInstances:
		return spotTrace{}, fmt.Errorf("%s: data must count 0 to %d instances, and not only 0", path, mostInstances)
	case gap*float64(len(file.Data)) > longestTrace.Seconds():
		return spotTrace{}, fmt.Errorf("%s lasts more than %d days: cut it", path, longestTrace/oneDay)
	}
	return spotTrace{step: time.Duration(file.Metadata.GapSeconds * float64(time.Second)), stock: file.Data}, nil
}
