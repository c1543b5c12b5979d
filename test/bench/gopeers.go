package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/colid/colid/test/internal/harness"
)

var goPeerBinary = sync.OnceValues(func() (string, error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	dir, err := harness.TempDir("peer")
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "gopeer")
	_, err = harness.Output(exec.CommandContext(context.Background(), "go", "build", "-C", filepath.Join(root, "bench"), "-o", binary, "./gopeer"))
	return binary, err
})

func (r *rig) plainCopy() contender {
	return contender{"copy", "plain copy", copied, func(ctx context.Context, j job) (*worker, error) {
		return r.startGoPeer(ctx, j)
	}}
}

func (r *rig) copyWithHeaders() contender {
	return contender{"headers", "copy with headers", copiedWithHeaders, func(ctx context.Context, j job) (*worker, error) {
		return r.startGoPeer(ctx, j, "-headers")
	}}
}

func (r *rig) goavro() contender {
	return contender{"goavro", "Go with goavro maps", normalised, func(ctx context.Context, j job) (*worker, error) {
		schemaID, err := r.registerPeerSchema(ctx, j)
		if err != nil {
			return nil, err
		}
		return r.startGoPeer(ctx, j, "-schema", schemaID)
	}}
}

func (r *rig) startGoPeer(ctx context.Context, j job, arguments ...string) (*worker, error) {
	binary, err := goPeerBinary()
	if err != nil {
		return nil, err
	}
	s := j.sources[0]
	if err := r.createTopics(ctx, s.partitions, j.output(s)); err != nil {
		return nil, err
	}
	arguments = append(arguments, "-brokers", r.Broker, "-registry", r.Registry, "-name", j.name, "-from", s.topic,
		"-to", j.output(s), "-compression", r.compression, "-commit-interval", r.commitInterval.String())
	return r.startWorker(exec.CommandContext(ctx, binary, arguments...), j.name)
}

func (r *rig) registerPeerSchema(ctx context.Context, j job) (id string, err error) {
	number, err := register(ctx, r.registry, j.output(j.sources[0])+"-value", peerSchema(j.sources[0]))
	return strconv.Itoa(number), err
}
