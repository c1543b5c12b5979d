// Package registry reads and registers Avro schemas. It tells a registry's answer, which may hold
// a record, from an outage, which must only ever be retried.
package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// A MissingError says that the registry has no such schema or subject.
type MissingError struct{ What string }

func (e *MissingError) Error() string { return "the registry does not have " + e.What }

// An UnusableError says that a schema exists and cannot be read as Avro.
type UnusableError struct {
	What   string
	Reason error
}

func (e *UnusableError) Error() string { return fmt.Sprintf("%s is %v", e.What, e.Reason) }

// A RefusedError says that the registry will not take a schema.
type RefusedError struct{ Subject, Reason string }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the registry refuses the new schema of %s: %s", e.Subject, e.Reason)
}

const (
	requestTimeout = 30 * time.Second
	// forgetFailure is how long a failed request answers for its repeats.
	forgetFailure = time.Second
	maxReferences = 1000
)

// A Client caches what it has read and registered. It is safe for concurrent use.
type Client struct {
	API *sr.Client
	// Name is the URL without any credentials.
	Name string
	// Patience is how long a schema that a record names is asked for, before it counts as missing.
	Patience time.Duration

	apicurio *sr.Client

	schemas      schemaMemo[subjectID]
	byGUID       schemaMemo[[16]byte]
	byApicurioID schemaMemo[ApicurioID]
	ids          memo[[sha256.Size]byte, int]
	waits        vainWaits
	// rules has the names of each *avroid.Schema's rules.
	rules sync.Map
}

// New makes a client. It sends nothing.
func New(address string, options ...sr.ClientOpt) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("registry.url is not a URL")
	}
	if password, _ := u.User.Password(); u.User != nil {
		options = append(options, sr.BasicAuth(u.User.Username(), password))
	}
	u.User = nil
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	api, err := sr.NewClient(append([]sr.ClientOpt{sr.URLs(u.String()), sr.HTTPClient(&http.Client{Transport: transport})}, options...)...)
	if err != nil {
		return nil, err
	}
	apicurio, err := apicurioAPI(api, u.String())
	return &Client{API: api, Name: u.String(), Patience: defaultPatience, apicurio: apicurio}, err
}

// Ping checks that a registry answers and accepts our credentials.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.API.SchemaByVersion(ctx, "colid-ping", -1)
	if answer, answered := errors.AsType[*sr.ResponseError](err); answered && answer.StatusCode != http.StatusUnauthorized &&
		(answer.StatusCode != http.StatusNotFound || answer.ErrorCode != 0) {
		return nil // it is there, and anything else that ails it is retried later
	}
	return c.classify(err, "")
}

// classify returns a *MissingError for the registry's own "not found". A proxy's 404 is an outage.
func (c *Client) classify(err error, what string) error {
	if answer, answered := errors.AsType[*sr.ResponseError](err); answered {
		if answer.StatusCode == http.StatusNotFound && answer.ErrorCode/100 == http.StatusNotFound && what != "" {
			return &MissingError{What: what}
		}
		return fmt.Errorf("the registry at %s answers %d %s", c.Name, answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	if err != nil {
		return fmt.Errorf("cannot reach the registry at %s: %w", c.Name, err)
	}
	return nil
}

// Register returns the ID of a schema under a subject, and adds it there if it is new.
func (c *Client) Register(ctx context.Context, subject, schema string) (int, error) {
	return c.ids.get(ctx, sha256.Sum256([]byte(subject+"\x00"+schema)), func(ctx context.Context) (int, error) {
		id, err := c.API.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, -1, -1)
		if answer, answered := errors.AsType[*sr.ResponseError](err); answered &&
			(answer.StatusCode == http.StatusConflict || answer.StatusCode == http.StatusUnprocessableEntity) {
			return 0, &RefusedError{Subject: subject, Reason: fmt.Sprintf("%.600s", answer.Message)}
		}
		return id, c.classify(err, "")
	})
}

// CheckCompatible returns the *RefusedError that Register would, and registers nothing.
func (c *Client) CheckCompatible(ctx context.Context, subject, schema string) error {
	const asTheLevelSays = -2 // the versions to test against
	verdict, err := c.API.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, asTheLevelSays, sr.Schema{Schema: schema})
	if answer, answered := errors.AsType[*sr.ResponseError](err); answered && answer.StatusCode == http.StatusUnprocessableEntity {
		return &RefusedError{Subject: subject, Reason: fmt.Sprintf("%.600s", answer.Message)}
	}
	err = c.classify(err, "the subject "+subject)
	switch {
	case isMissing(err):
		return nil
	case err == nil && !verdict.Is:
		return &RefusedError{Subject: subject, Reason: fmt.Sprintf("%.600s", strings.Join(verdict.Messages, "; "))}
	}
	return err
}
