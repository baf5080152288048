package bench

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const podHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,scheduled_time\n"

func traceFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func zipped(text string) string {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return data.String()
}

func TestPodsAreReadWithTheirBound(t *testing.T) {
	text := podHeader + "late,500,1024,1,500,1900,3710,1910\nunplaced,1000,1,0,0,0,50,\nfirst,0,0,8,1000,100,7300,100\n"
	for _, content := range []string{text, zipped(text)} {
		trace, err := readTrace(traceFile(t, content))
		want := []tracedTask{
			{0, 2 * time.Hour, shape{0, 0, 8}}, {30 * time.Minute, 30 * time.Minute, shape{.5, gib, .5}},
		}
		if err != nil || !slices.Equal(trace.tasks, want) || trace.node.resources()["GPU"] != 8 {
			t.Fatalf("got %v, %v", trace, err)
		}
		if bound := trace.noWaitingBound(); bound != 2.5 {
			t.Errorf("one node for two hours and another for half of one are not %g node-hours", bound)
		}
	}
}

func TestRequestsAreRead(t *testing.T) {
	const text = "gmt_create,exec_time_seconds\n" +
		"2024-11-15 16:57:50,32.0\n2024-11-15 16:58:00,0\n2024-11-15 16:58:50,1\n"
	trace, err := readTrace(traceFile(t, text))
	if err != nil || len(trace.tasks) != 2 || trace.length() != 61*time.Second || trace.node != oneGPU {
		t.Errorf("got %v, %v", trace, err)
	}
}

func TestABadTraceIsRefusedInPlainWords(t *testing.T) {
	for _, each := range [][2]string{
		{"", "the first line must name the columns"},
		{zipped(podHeader)[:20], "cannot be unzipped"},
		{podHeader, "has no row with a run time"},
		{podHeader + "a,1,1\n", "line 2: wrong number of fields"},
		{podHeader + "a,1,1,0,0,0,9,0\nb,NaN,1,0,0,0,9,0\n", `trace:3: cpu_milli is "NaN"`},
		{podHeader + "a,1,1,0,0,0,5,9\n", "trace:2: deletion_time is before scheduled_time"},
		{podHeader + "a,1,1,16,1000,0,9,0\n", "needs more than a node's"},
		{podHeader + "a,1,1,3,500,0,9,0\n", "needs 1.5 GPUs"},
		{podHeader + "a,1,1,0,0,0,9000000,0\n", "lasts 104 days: cut it to 60"},
		{"gmt_create,exec_time_seconds\nnoon,1\n", `gmt_create is "noon"`},
	} {
		if _, err := readTrace(traceFile(t, each[0])); err == nil || !strings.Contains(err.Error(), each[1]) {
			t.Errorf("want %q, got %v", each[1], err)
		}
	}
}

func TestSpotTracesAreReadOrRefused(t *testing.T) {
	trace, err := readSpotTrace(traceFile(t, `{"metadata": {"gap_seconds": 300}, "data": [4, 0]}`))
	if err != nil || trace.step != 5*time.Minute || !slices.Equal(trace.stock, []int{4, 0}) {
		t.Errorf("got %v, %v", trace, err)
	}
	for text, want := range map[string]string{
		podHeader:       "is not one JSON file of the form",
		`{"data": [4]}`: "is not one JSON file of the form",
		`{"metadata": {"gap_seconds": 300}, "data": [4, -1]}`: "data must count 0 to 1000",
		`{"metadata": {"gap_seconds": 1e30}, "data": [4]}`:    "lasts more than 60 days",
	} {
		if _, err := readSpotTrace(traceFile(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
