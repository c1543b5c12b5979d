//go:build integration

package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/test/internal/harness"
)

const chart, exampleValues = "deploy/helm/colid", "deploy/helm/example.yaml"

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

// An object has what the tests read of any kind of Kubernetes object.
type object struct {
	Kind string
	Data map[string]string
	Spec struct {
		Replicas int
		Selector struct {
			Labels map[string]string `yaml:"matchLabels"`
		}
		Template struct {
			Metadata struct{ Annotations, Labels map[string]string }
			Spec     struct {
				Containers []struct {
					Args   []string
					Mounts []struct {
						Path     string `yaml:"mountPath"`
						ReadOnly bool   `yaml:"readOnly"`
					} `yaml:"volumeMounts"`
					Liveness  probe `yaml:"livenessProbe"`
					Readiness probe `yaml:"readinessProbe"`
				}
			}
		}
	}
}

// render returns the chart's objects by kind. A sink's StatefulSet is under "sink".
func render(t *testing.T, arguments ...string) map[string]object {
	t.Helper()
	objects := map[string]object{}
	for document := range strings.SplitSeq(tool(t, "helm", append([]string{"template", "shop", chart, "--values", exampleValues}, arguments...)...), "\n---\n") {
		var o object
		harness.Require(t, yaml.Unmarshal([]byte(document), &o))
		if containers := o.Spec.Template.Spec.Containers; len(containers) > 0 && containers[0].Args[0] == "sink" {
			o.Kind = "sink"
		}
		objects[o.Kind] = o
	}
	return objects
}

// mount writes a ConfigMap's files as a pod would see them, with some text replaced.
func mount(t *testing.T, dir string, configMap object, oldAndNew ...string) {
	t.Helper()
	for name, text := range configMap.Data {
		harness.Require(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.NewReplacer(oldAndNew...).Replace(text)), 0o600))
	}
}

func TestTheChartLintsAndItsExampleLoads(t *testing.T) {
	tool(t, "helm", "lint", "--strict", chart, "--values", exampleValues)
	objects, dir := render(t), t.TempDir()
	mount(t, dir, objects["ConfigMap"], "/run/secrets/colid", dir)
	harness.Require(t, os.WriteFile(filepath.Join(dir, "ca.pem"), nil, 0o600))
	t.Setenv("KAFKA_PASSWORD", "a password")
	t.Setenv("COPY_URL", "postgres://copy/shop")
	cfg, err := config.Load(filepath.Join(dir, "colid.yaml"))
	harness.Require(t, err)
	got := fmt.Sprintln(cfg.HTTP.Listen, cfg.Kafka.SASL.Password.Value, cfg.Reads("shop.public.users"),
		cfg.Table("shop.public.orders").Identity.Columns[0].Aliases[0].Name, objects["PodMonitor"].Kind)
	if got != ":9464 a password true client_id PodMonitor\n" {
		t.Error(got)
	}

	checksum := func(objects map[string]object) string {
		return objects["StatefulSet"].Spec.Template.Metadata.Annotations["checksum/config"]
	}
	if checksum(objects) == checksum(render(t, "--set", "config.start=latest")) {
		t.Error("a new config would not reach the pods")
	}
	for flags, want := range map[string]string{"": "the content of colid.yaml", "--values " + exampleValues + " --set replica=2": "replica"} {
		cmd := exec.CommandContext(t.Context(), "helm", strings.Fields("template shop "+chart+" "+flags)...)
		cmd.Dir = root
		if _, err := harness.Output(cmd); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("helm template %s: %v", flags, err)
		}
	}
}

func TestEachStatefulSetSelectsOnlyItsOwnPods(t *testing.T) {
	objects := render(t, "--set", "sinkReplicas.copy=3")
	for _, set := range []string{"StatefulSet", "sink"} {
		for _, pods := range []string{"StatefulSet", "sink"} {
			selects := true
			for key, value := range objects[set].Spec.Selector.Labels {
				selects = selects && objects[pods].Spec.Template.Metadata.Labels[key] == value
			}
			if selects != (set == pods) {
				t.Errorf("%s selects the pods of %s: %t", set, pods, selects)
			}
		}
	}
	if workers, sinks := objects["StatefulSet"].Spec.Replicas, objects["sink"].Spec.Replicas; workers != 2 || sinks != 3 {
		t.Errorf("there are %d workers and %d pods of the sink", workers, sinks)
	}
}

// startPod runs a pod's command line, and waits until it answers its probes.
func startPod(t *testing.T, dir string, set object, name, address string) *harness.Process {
	t.Helper()
	container := set.Spec.Template.Spec.Containers[0]
	arguments := strings.NewReplacer("$(POD_NAME)", name, ":9464", address).Replace(strings.Join(container.Args, " "))
	pod, err := harness.StartColid(t.Context(), dir, strings.Fields(arguments)...)
	harness.Require(t, err)
	t.Cleanup(pod.Kill)
	for _, path := range []string{container.Liveness.Get.Path, container.Readiness.Get.Path} {
		harness.Require(t, pod.Await(t.Context(), func(context.Context) error {
			_, err := get(address, path)
			return err
		}))
	}
	return pod
}

func get(address, path string) (string, error) {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(path + ": " + response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func freeAddress(t *testing.T) string {
	t.Helper()
	port, err := harness.FreePort()
	harness.Require(t, err)
	return harness.Loopback(port)
}

// onCluster returns Helm's flags that point the example at a test's broker and registry.
func onCluster(c *testkit.Cluster) []string {
	return []string{
		"--set", fmt.Sprintf("config.kafka.brokers={%s},config.registry.url=%s", c.Brokers()[0], c.RegistryURL()),
		"--set", "config.kafka.tls=false", "--set-json", "config.kafka.sasl=null",
	}
}

func TestEachPodsCommandLineWorksAndAnswersItsProbes(t *testing.T) {
	c := testkit.Start(t)
	c.Table("shop.public.orders", 1, "id int key", "client_id long").Insert(1, 42)
	target, err := harness.StartPostgres(t.Context())
	harness.Require(t, err)
	defer target.Close()
	t.Setenv("COPY_URL", target.URL("postgres"))
	objects := render(t, onCluster(c)...)
	workerAddress, sinkAddress := freeAddress(t), freeAddress(t)
	mount(t, c.Dir, objects["ConfigMap"], ":9464", workerAddress)
	worker := startPod(t, c.Dir, objects["StatefulSet"], "shop-colid-0", workerAddress)
	sink := startPod(t, c.Dir, objects["sink"], "shop-colid-copy-0", sinkAddress)

	if row := c.Await("canonical.shop.public.orders", 1)[0].After().String(); row != "1:id=1 2:customer_id=42" {
		t.Error(row)
	}
	for address, series := range map[string]string{
		sinkAddress:   `messaging_client_consumed_messages_total\{.*group_name="shop.sink.copy".*\} 1`,
		workerAddress: `colid_sink_lag\{.*colid_sink="copy".*"shop.public.orders".*\} 0`,
	} {
		harness.Require(t, sink.Await(t.Context(), func(context.Context) error {
			metrics, err := get(address, "/metrics")
			if err == nil && !regexp.MustCompile(series).MatchString(metrics) {
				return errors.New("no series matches " + series)
			}
			return err
		}))
	}
	for group, want := range map[string]string{"shop": "shop-colid-0", "shop.sink.copy": "shop-colid-copy-0"} {
		groups, err := c.Admin.DescribeGroups(t.Context(), group)
		harness.Require(t, err)
		if id := *groups[group].Members[0].InstanceID; id != want {
			t.Error(id)
		}
	}
	for _, pod := range []*harness.Process{worker, sink} {
		if status := pod.Stop(syscall.SIGTERM); status != 0 {
			t.Error(status, pod.Log())
		}
	}
}
