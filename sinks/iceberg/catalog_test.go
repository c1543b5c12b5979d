package iceberg

import (
	"strings"
	"testing"

	"github.com/colid/colid/internal/config"
)

func TestAMalformedURLIsNotQuoted(t *testing.T) {
	for key, kind := range map[string]string{"uri": config.RESTCatalog, "s3.proxy-uri": config.DirectoryCatalog} {
		cfg := sinkWith(map[string]string{"type": kind, "warehouse": t.TempDir(), key: "http://user:hunter/2@localhost"})
		if _, err := Check(t.Context(), cfg, "lake"); err == nil || strings.Contains(err.Error(), "hunter") || !strings.Contains(err.Error(), key+" is not a URL") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
