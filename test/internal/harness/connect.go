package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

const connectProject = "test/java/connect"

// Connect is a standalone Kafka Connect worker with everything in test/java/connect on its class path.
type Connect struct {
	// Process is the worker, for its Log and Await.
	Process *Process
	// URL is that of its REST API.
	URL string

	dir string
}

// StartConnect starts a worker and waits until it serves. Properties add to or override its configuration. Its default
// converter is JSON; a connector may name its own. JVM flags replace those of the small JVM, for measuring.
func StartConnect(ctx context.Context, brokers []string, properties map[string]string, jvmFlags ...string) (*Connect, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	c := &Connect{URL: "http://" + Loopback(port)}
	c.dir, err = TempDir("connect")
	if err != nil {
		return nil, err
	}
	worker := map[string]string{
		"bootstrap.servers":            strings.Join(brokers, ","),
		"listeners":                    c.URL,
		"key.converter":                "org.apache.kafka.connect.json.JsonConverter",
		"value.converter":              "org.apache.kafka.connect.json.JsonConverter",
		"offset.storage.file.filename": filepath.Join(c.dir, "offsets"),
		"offset.flush.interval.ms":     "1000",
		"plugin.discovery":             "service_load", // scanning every jar is slow
	}
	maps.Copy(worker, properties)
	config := filepath.Join(c.dir, "worker.properties")
	if err := writeProperties(config, worker); err != nil {
		return nil, err
	}
	cmd, err := java(ctx, connectProject, jvmFlags, "org.apache.kafka.connect.cli.ConnectStandalone", config)
	if err != nil {
		return nil, err
	}
	c.Process, err = StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	err = c.Process.Await(ctx, func(ctx context.Context) error {
		_, err := c.request(ctx, http.MethodGet, "/health", nil)
		return err
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// PluginPath returns a worker's plugin.path, in which the dependencies of each project (see Classpath) are one plugin.
func PluginPath(ctx context.Context, projects ...string) (string, error) {
	plugins, err := TempDir("plugins")
	if err != nil {
		return "", err
	}
	for _, project := range projects {
		jars, err := Classpath(ctx, project)
		if err != nil {
			return "", err
		}
		if err := os.Symlink(filepath.Dir(jars), filepath.Join(plugins, filepath.Base(project))); err != nil {
			return "", err
		}
	}
	return plugins, nil
}

// PutConnector creates or reconfigures a connector, and waits until its tasks run.
func (c *Connect) PutConnector(ctx context.Context, name string, config map[string]string) error {
	body, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if _, err := c.request(ctx, http.MethodPut, "/connectors/"+name+"/config", body); err != nil {
		return err
	}
	return c.Await(ctx, name, func(context.Context) error { return nil })
}

// DeleteConnector stops a connector.
func (c *Connect) DeleteConnector(ctx context.Context, name string) error {
	_, err := c.request(ctx, http.MethodDelete, "/connectors/"+name, nil)
	return err
}

// Await polls until the connector's tasks run and the condition returns nil. If the connector or a task fails, it
// returns at once with the stack trace.
func (c *Connect) Await(ctx context.Context, connector string, condition func(context.Context) error) error {
	var failure error
	err := c.Process.Await(ctx, func(ctx context.Context) error {
		status, err := c.status(ctx, connector)
		if err != nil {
			return err
		}
		for _, part := range append(status.Tasks, status.Connector) {
			if part.State == "FAILED" {
				failure = fmt.Errorf("connector %s failed: %s", connector, part.Trace)
				return nil
			}
			if part.State != "RUNNING" {
				return fmt.Errorf("connector %s is %s", connector, part.State)
			}
		}
		if len(status.Tasks) == 0 {
			return fmt.Errorf("connector %s has no task", connector)
		}
		return condition(ctx)
	})
	if failure != nil {
		return failure
	}
	return err
}

// Close stops the worker.
func (c *Connect) Close() {
	c.Process.Kill()
	_ = os.RemoveAll(c.dir) // else TempDir removes it later
}

type connectorStatus struct {
	Connector runState   `json:"connector"`
	Tasks     []runState `json:"tasks"`
}

type runState struct {
	State string `json:"state"`
	Trace string `json:"trace"`
}

func (c *Connect) status(ctx context.Context, connector string) (connectorStatus, error) {
	var status connectorStatus
	body, err := c.request(ctx, http.MethodGet, "/connectors/"+connector+"/status", nil)
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

func (c *Connect) request(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}
