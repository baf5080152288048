// Package kubetest is Kubernetes for tests: a real API server, scheduler and KubeRay operator, a
// stand-in for the kubelet, a proxy that injects faults, and an in-memory server for tests that
// must need only Go.
package kubetest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

const (
	adminToken = "admin-token"
	// operatorModule is where `go install` leaves the operator's source, and with it the CRDs.
	operatorModule = "github.com/ray-project/kuberay/ray-operator@v1.5.0"
)

// Cluster is a real etcd and kube-apiserver, with RBAC on and no controllers.
type Cluster struct {
	// URL is the API server's, and Admin a kubeconfig file that may do anything.
	URL, Admin string

	t      testing.TB
	dir    string
	client *http.Client
	args   []string
	server *testbed.Process
}

// NeedPrograms ends the test unless the control plane and the further programs are installed.
func NeedPrograms(t testing.TB, further ...string) {
	t.Helper()
	testbed.Need(t, append(further, "etcd", "kube-apiserver")...)
}

// Start starts a cluster whose API server listens on the address, or else on loopback.
func Start(t testing.TB, ip string) *Cluster {
	t.Helper()
	NeedPrograms(t)
	ip = cmp.Or(ip, "127.0.0.1")
	port := freePort(t)
	c := &Cluster{t: t, dir: t.TempDir(), URL: "https://" + net.JoinHostPort(ip, port)}
	etcd, peer := "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t)
	testbed.Start(t, exec.Command("etcd", "--data-dir", c.file("etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	block := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}
	write(t, c.file("key"), string(pem.EncodeToMemory(block)))
	write(t, c.file("tokens"), adminToken+",admin,1,system:masters\n")
	c.args = []string{
		"--etcd-servers=" + etcd, "--cert-dir=" + c.dir,
		"--bind-address=" + ip, "--advertise-address=" + ip, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/16",
		"--service-account-issuer=https://test",
		"--service-account-key-file=" + c.file("key"), "--service-account-signing-key-file=" + c.file("key"),
		"--token-auth-file=" + c.file("tokens"), "--authorization-mode=RBAC",
		"--kubelet-preferred-address-types=InternalIP",
		// Both wait for controllers that do not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	}
	c.StartServer()
	c.Admin = c.file("admin")
	write(t, c.Admin, c.kubeconfig("token: "+adminToken))
	return c
}

// StartServer starts the API server, also after KillServer, and waits until it is ready.
func (c *Cluster) StartServer() {
	c.t.Helper()
	c.server = testbed.Start(c.t, exec.Command("kube-apiserver", c.args...))
	testbed.Wait(c.t, "the API server", func() bool {
		if c.server.Exited() {
			c.t.Fatal("the API server ended as it started")
		}
		if c.client == nil {
			certificate, _ := os.ReadFile(c.authority())
			roots := x509.NewCertPool()
			if bytes.Count(certificate, []byte("-----END")) < 2 || !roots.AppendCertsFromPEM(certificate) {
				return false
			}
			c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		}
		return c.Try("GET", "/readyz", nil, nil) == nil && c.Try("GET", "/api/v1/namespaces/default", nil, nil) == nil
	})
}

// KillServer is kill -9 of the API server.
func (c *Cluster) KillServer() { c.server.Kill() }

// startScheduler starts the real scheduler. It ignores volumes, as no controller binds claims.
func (c *Cluster) startScheduler() {
	write(c.t, c.file("scheduler"), fmt.Sprintf(`apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q}
leaderElection: {leaderElect: false}
profiles: [{plugins: {multiPoint: {disabled: [{name: VolumeBinding}, {name: VolumeZone}, {name: NodeVolumeLimits}]}}}]
`, c.Admin))
	testbed.Start(c.t, exec.Command("kube-scheduler", "--config="+c.file("scheduler"), "--secure-port=0"))
}

// StartOperator installs KubeRay's CRDs and starts its operator.
func (c *Cluster) StartOperator(args ...string) *testbed.Process {
	c.t.Helper()
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	must(c.t, err)
	for _, plural := range []string{"rayclusters", "rayjobs", "rayservices"} {
		definitions := filepath.Join(strings.TrimSpace(string(cache)), operatorModule, "config/crd/bases")
		crd, err := os.ReadFile(filepath.Join(definitions, "ray.io_"+plural+".yaml"))
		if err != nil {
			testbed.Lacks(c.t, "`go install "+operatorModule+"`")
		}
		if c.Try("GET", "/apis/ray.io/v1/"+plural, nil, nil) != nil {
			c.Apply("", string(crd))
		}
		testbed.Wait(c.t, "the CRD "+plural, func() bool {
			return c.Try("GET", "/apis/ray.io/v1/"+plural, nil, nil) == nil
		})
	}
	args = append(args, "--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0")
	operator := exec.Command("ray-operator", args...)
	// The stand-in kubelet runs no init containers.
	operator.Env = append(os.Environ(), "KUBECONFIG="+c.Admin, "ENABLE_INIT_CONTAINER_INJECTION=false",
		"HTTP_PROXY="+c.startServiceProxy(), "NO_PROXY=", "no_proxy=")
	return testbed.Start(c.t, operator)
}

// Try makes a call as the administrator. A PATCH is a merge patch, or a JSON patch if it is a list.
// The body is JSON in a string, or a value to marshal.
func (c *Cluster) Try(method, path string, body, result any) error {
	text, isText := body.(string)
	if !isText && body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		text = string(data)
	}
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(text))
	if err != nil {
		return err
	}
	kind := "application/json"
	if method == http.MethodPatch {
		kind = "application/merge-patch+json"
		if strings.HasPrefix(text, "[") {
			kind = "application/json-patch+json"
		}
	}
	request.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Content-Type": {kind}}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s: %.1000s", method, path, response.Status, answer)
	}
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

// Do is Try for a call that must succeed.
func (c *Cluster) Do(t testing.TB, method, path string, body, result any) {
	t.Helper()
	must(t, c.Try(method, path, body, result))
}

// Apply creates the objects of a YAML file, and refuses unknown fields. The namespace is "" for objects that have none.
func (c *Cluster) Apply(namespace, manifests string) {
	c.t.Helper()
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		var object map[string]any
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return
		}
		must(c.t, err)
		if object == nil {
			continue
		}
		path := fmt.Sprint("/apis/", object["apiVersion"])
		if object["apiVersion"] == "v1" {
			path = "/api/v1"
		}
		if namespace != "" {
			path += "/namespaces/" + namespace
		}
		c.Do(c.t, "POST", path+"/"+strings.ToLower(fmt.Sprint(object["kind"]))+"s?fieldValidation=Strict", object, nil)
	}
}

// Namespace makes a new namespace.
func (c *Cluster) Namespace() string {
	name := "test-" + strings.ToLower(rand.Text()[:8])
	c.Apply("", "apiVersion: v1\nkind: Namespace\nmetadata: {name: "+name+"}")
	return name
}

// Quota leaves room for that many more of a resource, such as "pods", in the namespace.
func (c *Cluster) Quota(t testing.TB, namespace, resource string, room int) {
	t.Helper()
	quotas, hard := "/api/v1/namespaces/"+namespace+"/resourcequotas", map[string]string{resource: strconv.Itoa(room)}
	quota := map[string]any{"metadata": map[string]any{"name": "team"}, "spec": map[string]any{"hard": hard}}
	c.Do(t, "POST", quotas, quota, nil)
	status := map[string]any{"hard": hard, "used": map[string]string{resource: "0"}}
	c.Do(t, "PATCH", quotas+"/team/status", map[string]any{"status": status}, nil)
}

// Token issues a token of a service account, once the account exists.
func (c *Cluster) Token(namespace, account string) string {
	c.t.Helper()
	var answer struct{ Status struct{ Token string } }
	path := "/api/v1/namespaces/" + namespace + "/serviceaccounts/" + account + "/token"
	testbed.Wait(c.t, "the service account "+account, func() bool {
		return c.Try("POST", path, `{"spec": {}}`, &answer) == nil
	})
	return answer.Status.Token
}

// Credentials writes a kubeconfig file for a service account, once the account may list the namespace's pods.
func (c *Cluster) Credentials(namespace, account string) string {
	c.t.Helper()
	path := c.file(namespace + "-" + account)
	write(c.t, path, c.kubeconfig("token: "+c.Token(namespace, account)))
	review := fmt.Sprintf(`{"spec": {"user": "system:serviceaccount:%s:%s",
		"resourceAttributes": {"namespace": %[1]q, "verb": "list", "resource": "pods"}}}`, namespace, account)
	testbed.Wait(c.t, "the role of "+account, func() bool {
		var answer struct{ Status struct{ Allowed bool } }
		err := c.Try("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review, &answer)
		return err == nil && answer.Status.Allowed
	})
	return path
}

func (c *Cluster) kubeconfig(user string) string { return kubeconfig(c.URL, c.authority(), user) }
func (c *Cluster) authority() string             { return c.file("apiserver.crt") }
func (c *Cluster) file(name string) string       { return filepath.Join(c.dir, name) }

func kubeconfig(server, authority, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {%s}}]
`, server, authority, user)
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
