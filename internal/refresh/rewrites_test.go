package refresh

import (
	"testing"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/resolver"
)

func TestAFixThatTheSourceCouldNotProveCallsForOneRefresh(t *testing.T) {
	cfg := &config.Config{Sources: map[string]config.Source{"shop": {}}}
	e := &catalog.Entry{}
	e.Topic, e.Table.Columns = "shop.public.orders", []resolver.Column{{ID: 1, Name: "id", Key: true}}
	e.Fixes = []catalog.Fix{{}, {Unproven: true, Undone: true}}
	if got := Warnings(cfg, e); len(got) != 0 {
		t.Errorf("other fixes give %+v", got)
	}
	e.Fixes = append(e.Fixes, catalog.Fix{Unproven: true})
	if got := Warnings(cfg, e); len(got) != 1 || got[0].Fixes[0].Command != "colid refresh --topic shop.public.orders" {
		t.Errorf("got %+v", got)
	}
	e.Refresh.Covers = standingOf(cfg, e).keys()
	if got := Warnings(cfg, e); len(got) != 0 {
		t.Errorf("after a refresh there is still %+v", got)
	}
}
