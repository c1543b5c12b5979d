package lake

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/colid/colid/test/internal/harness"
)

const bucket, region, accessKey, secretKey = "warehouses", "us-east-1", "test-access", "test-secret"

const s3Identities = `{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`

// startS3 starts SeaweedFS with one bucket, which takes only signed requests, and returns its URL.
func (s *Services) startS3() (string, error) {
	ctx := context.Background()
	bin, err := harness.CondaEnv(ctx, "test/internal/lake/environment.yml")
	if err != nil {
		return "", err
	}
	dir, err := harness.TempDir("s3")
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), fmt.Appendf(nil, s3Identities, accessKey, secretKey), 0o600); err != nil {
		return "", err
	}
	arguments := []string{
		"-logtostderr", "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64",
		"-volume.max=32", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
	}
	urls := map[string]string{}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port, err := harness.FreePort()
		grpcPort, grpcErr := harness.FreePort()
		if err := errors.Join(err, grpcErr); err != nil {
			return "", err
		}
		urls[part] = "http://" + harness.Loopback(port)
		arguments = append(arguments, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, grpcPort))
	}
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "weed"), arguments...)
	cmd.Dir = dir
	process, err := harness.StartProcess(cmd)
	if err != nil {
		return "", err
	}
	s.atClose(process.Kill)
	// A bucket is a folder of the filer's.
	if err := process.Await(ctx, answers(http.MethodPost, urls["filer"]+"/buckets/"+bucket+"/", http.StatusCreated)); err != nil {
		return "", err
	}
	return urls["s3"], process.Await(ctx, answers(http.MethodGet, urls["s3"]+"/"+bucket, http.StatusForbidden))
}

func answers(method, url string, status int) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, method, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.StatusCode != status {
			err = fmt.Errorf("%s %s: %s", method, url, response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}
}
