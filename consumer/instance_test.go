package consumer

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/internal/testkit"
)

func TestALateJoinOfADeadProcessDoesNotStopItsSuccessor(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t)
	orders := c.Table("orders", 1, "id int key", "a string")
	orders.Insert(1, "x")
	joins := make(chan kmsg.JoinGroupRequest, 1)
	c.Kafka.ControlKey(int16(kmsg.JoinGroup), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Kafka.DropControl()
		joins <- *request.(*kmsg.JoinGroupRequest)
		return nil, nil, false
	})
	stop := startWorker(t, c.Configure(""), "one")
	c.Await("canonical.orders", 1)

	late := <-joins
	if _, err := late.RequestWith(t.Context(), c.Client); err != nil {
		t.Fatal(err)
	}
	orders.Insert(1, "y")
	c.Await("canonical.orders", 2)
	wantValues(t, c, "canonical.orders", "x", "y")
	if err := stop(); err != nil {
		t.Error(err)
	}
}

func TestOneOfTwoWorkersWithOneInstanceIDGivesWay(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t)
	orders := c.Table("orders", 1, "id int key", "a string")
	config := c.Configure("")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ended := make(chan error, 2)
	for i, value := range []string{"x", "y"} {
		go func() { ended <- Run(ctx, config, RunOptions{Options: options(t, "one")}) }()
		orders.Insert(1, value)
		c.Await("canonical.orders", i+1)
	}
	first := <-ended
	if _, replaced := errors.AsType[*replacedError](first); !replaced {
		t.Errorf("the first to end returned %v", first)
	}
	orders.Insert(1, "z")
	c.Await("canonical.orders", 3)
	wantValues(t, c, "canonical.orders", "x", "y", "z")
	cancel()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
