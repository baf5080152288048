// Package gcptest stands in for Compute Engine and the TPU API, under their own host names, so that Ray's provider
// runs against it unchanged.
//
//	if !testbed.Isolate(t) {
//		return
//	}
//	project := gcptest.Start(t).NewProject()
//	project.Fail(gcptest.InsertVM, 1, gcptest.SoldOut)
package gcptest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const (
	// Zone is the only one.
	Zone = "us-central2-b"
	// Token is the only access token that is valid.
	Token = "ya29.stand-in"

	tpuHost = "tpu.googleapis.com"
)

const findDescription = `import googleapiclient, os
print(os.path.dirname(googleapiclient.__file__) + "/discovery_cache/documents/tpu.v2alpha1.json", end="")`

type object = map[string]any

// A handler runs with its project locked, and returns the body of the answer or a Fault.
type handler func(p *Project, call Call) any

// Cloud serves any number of projects, which share nothing.
type Cloud struct {
	mux *http.ServeMux

	mutex    sync.Mutex
	projects map[string]*Project
}

// Start serves the APIs until an isolated test ends, and makes the programs that it starts trust them.
func Start(t testing.TB) *Cloud {
	t.Helper()
	description, err := exec.Command(testbed.Python(t), "-c", findDescription).Output()
	if err != nil {
		testbed.Lacks(t, "google-api-python-client in Ray's Python")
	}
	c := &Cloud{mux: http.NewServeMux(), projects: map[string]*Project{}}
	c.mux.HandleFunc("GET "+tpuHost+"/$discovery/rest", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, string(description))
	})
	c.routeCompute()
	c.routeTPUs()
	for _, entry := range testbed.Impersonate(t, c.mux, "compute.googleapis.com", tpuHost) {
		name, value, _ := strings.Cut(entry, "=")
		// t.Setenv would rule out parallel subtests, and this process ends with the test.
		if err := os.Setenv(name, value); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// NewProject returns an empty project.
func (c *Cloud) NewProject() *Project {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	p := &Project{ID: fmt.Sprint("project-", len(c.projects)+1), operations: map[string]*operation{}}
	c.projects[p.ID] = p
	return p
}

func (c *Cloud) route(pattern string, method Method, handle handler) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		answer := c.answer(r, method, handle)
		w.Header().Set("Content-Type", "application/json")
		if fault, failed := answer.(Fault); failed {
			w.WriteHeader(fault.Status)
			answer = fault.response(r.Host == tpuHost)
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
}

func (c *Cloud) answer(r *http.Request, method Method, handle handler) any {
	if r.Header.Get("Authorization") != "Bearer "+Token {
		return Fault{Status: http.StatusUnauthorized, Code: "authError", Message: "Invalid Credentials"}
	}
	c.mutex.Lock()
	p := c.projects[r.PathValue("project")]
	c.mutex.Unlock()
	if p == nil || r.PathValue("zone") != Zone {
		return notFound(r.URL.Path)
	}
	call := Call{Method: method, Query: r.URL.Query()}
	// Most requests have no body.
	_ = json.NewDecoder(r.Body).Decode(&call.Body)
	call.Name = cmp.Or(r.PathValue("name"), call.Query.Get("nodeId"), text(call.Body["name"]))
	return p.serve(call, handle)
}

func text(value any) string {
	result, _ := value.(string)
	return result
}

// field also takes a list of one object, as Compute Engine does.
func field(body object, name string) object {
	value := body[name]
	if list, _ := value.([]any); len(list) == 1 {
		value = list[0]
	}
	result, _ := value.(object)
	return result
}
