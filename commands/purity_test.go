package commands_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tidelog/tidelog/"

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles, Imports        []string
}

func listPackages(t *testing.T, args ...string) (packages []listedPackage) {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list", "-json=ImportPath,Dir,Export,GoFiles,Imports"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var each listedPackage
		if err := decoder.Decode(&each); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, each)
	}
	return packages
}

func TestAFolderImportsOnlyFromThoseAboveIt(t *testing.T) {
	layers := []string{"events", "aggregate", "commands", "replay", "projections", "adapters", "cmd"}
	layerOf := func(path string) int {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		return slices.Index(layers, top)
	}
	for _, each := range listPackages(t, module+"...") {
		if layerOf(each.ImportPath) < 0 {
			t.Errorf("%s is outside the seven folders", each.ImportPath)
		}
		for _, imported := range each.Imports {
			if strings.HasPrefix(imported, module) && layerOf(imported) > layerOf(each.ImportPath) {
				t.Errorf("%s imports %s", each.ImportPath, imported)
			}
		}
	}
}

func TestFoldAndDecideArePure(t *testing.T) {
	pure := []string{module + "aggregate", module + "commands"}
	for _, each := range listPackages(t, module+"commands/internal/...") {
		if !strings.HasSuffix(each.ImportPath, "/snapshotfile") {
			pure = append(pure, each.ImportPath)
		}
	}
	allowed := []string{
		"cmp", "encoding/binary", "errors", "fmt", "io", "maps", "math", "regexp", "slices", "strconv", "strings", "time",
		"github.com/fxamacker/cbor/v2", module + "events", module + "commands/internal/snapshotfile",
	}
	exports := map[string]string{}
	packages := listPackages(t, append([]string{"-export", "-deps"}, pure...)...)
	for _, each := range packages {
		exports[each.ImportPath] = each.Export
	}
	files := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}
	for _, each := range slices.DeleteFunc(packages, func(p listedPackage) bool { return !slices.Contains(pure, p.ImportPath) }) {
		for _, imported := range each.Imports {
			if !slices.Contains(allowed, imported) && !slices.Contains(pure, imported) {
				t.Errorf("%s imports %s", each.ImportPath, imported)
			}
		}
		var parsed []*ast.File
		for _, name := range each.GoFiles {
			file, err := parser.ParseFile(files, filepath.Join(each.Dir, name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			parsed = append(parsed, file)
		}
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
		if _, err := config.Check(each.ImportPath, files, parsed, info); err != nil {
			t.Fatal(err)
		}
		for _, file := range parsed {
			ast.Inspect(file, func(node ast.Node) bool {
				if what := impurity(node, info); what != "" {
					t.Errorf("%s: %s", files.Position(node.Pos()), what)
				}
				// Sorting is how a map's keys may be gone through.
				call, isCall := node.(*ast.CallExpr)
				return !isCall || types.ExprString(call.Fun) != "slices.Sorted"
			})
		}
	}
}

func impurity(node ast.Node, info *types.Info) string {
	switch n := node.(type) {
	case *ast.GoStmt, *ast.SelectStmt:
		return "concurrency"
	case *ast.RangeStmt:
		if _, isMap := info.TypeOf(n.X).Underlying().(*types.Map); isMap {
			return "a range over a map"
		}
	case *ast.Ident:
		if function, ok := info.Uses[n].(*types.Func); ok {
			switch name := function.FullName(); {
			case strings.HasPrefix(name, "time.") && name != "time.UnixMilli", strings.HasPrefix(name, "fmt.Print"),
				name == "maps.Keys", name == "maps.Values", name == "maps.All":
				return "a call of " + name
			}
		}
	}
	return ""
}
