package report

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func jsonNames(of reflect.Type) (names []string) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		return jsonNames(of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			if field.IsExported() {
				names = append(append(names, jsonName(field)), jsonNames(field.Type)...)
			}
		}
	}
	return names
}

func TestManualNamesEveryField(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reports.md")
	require.NoError(t, err)
	names := append(jsonNames(reflect.TypeFor[Report]()), jsonNames(reflect.TypeFor[Comparison]())...)
	require.Contains(t, names, "p999_ns")
	for _, name := range names {
		assert.True(t, strings.Contains(string(manual), "`"+name+"`"), "docs/reports.md lacks %s", name)
	}
}
