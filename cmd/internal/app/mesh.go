package app

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/fempde/fempde/cmd/internal/plots"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/mesh/gmsh"
	"github.com/fempde/fempde/pde"
)

type meshCommand struct {
	problemFlags
	outputFlags
}

func (meshCommand) Help() string {
	return "The argument may also be a Gmsh file, whose name ends in .msh.\n\nExample:\n\n    fempde mesh obstacle --set mesh.size=0.1"
}

func (c *meshCommand) Run(s *session) error {
	const meshFile, meshDocument = "mesh.msh", "mesh.json"
	name, settings, locate, err := c.domain(s)
	if err != nil {
		return err
	}
	folder, err := c.folder(name, "mesh", meshDocument)
	if err != nil {
		return err
	}
	tell, finish := s.progress()
	tell("meshing", 0)
	m, err := startingMesh(settings)
	if finish(); err != nil {
		return locate(err)
	}
	stats := m.Statistics()
	document, err := output.JSON(struct {
		Format int `json:"format"`
		mesh.Statistics
	}{output.Format, stats})
	if err != nil {
		return err
	}
	folder.AddBytes(meshDocument, document)
	if !c.NoFields {
		folder.Add(meshFile, func(w io.Writer) error { return gmsh.Write(w, m) })
	}
	if !c.NoPlots {
		c.addFigures(folder, plots.Mesh(m))
	}
	return c.deliver(s, folder, document, output.Table{Rows: [][]string{
		{"vertices", fmt.Sprint(stats.Vertices)},
		{"cells", fmt.Sprint(stats.Cells)},
		{"area", fmt.Sprintf("%.12g", stats.Area)},
		{"components", fmt.Sprint(stats.Components)},
		{"min_angle", fmt.Sprintf("%.4g", stats.MinAngle)},
	}}.String())
}

// domain returns the name and the settings of what is to be meshed, and the
// function that places a refusal in its file.
func (c *meshCommand) domain(s *session) (name string, settings *pde.Settings, locate func(error) error, err error) {
	extension := filepath.Ext(c.Problem)
	if !strings.EqualFold(extension, ".msh") {
		p, err := c.load(0)
		if err != nil {
			return "", nil, nil, err
		}
		return p.Name, p.Settings(), p.Locate, nil
	}
	if len(c.Set) > 0 {
		return "", nil, nil, pde.Refuse("--set", "a Gmsh file has no keys: to refine it, name it in a problem's [domain]")
	}
	m, err := readMesh(s, c.Problem)
	if err != nil {
		return "", nil, nil, pde.Refuse("", "%v", err)
	}
	name = strings.TrimSuffix(filepath.Base(c.Problem), extension)
	return name, &pde.Settings{Domain: pde.Within(m)}, func(err error) error { return err }, nil
}

// readMesh reads a Gmsh file, and joins its periodic sides or says why they stay walls.
func readMesh(s *session, name string) (*mesh.Mesh, error) {
	source, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	file, err := gmsh.Decode(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	m, err := file.Joined()
	if err == nil {
		return m, nil
	} else if file.Periodic() {
		s.say(fmt.Sprintf("%s is shown with walls on all sides: %v", name, err))
	}
	return file.Mesh, nil
}

// startingMesh returns the mesh that [mesh] fixes, or else the domain's coarsest.
func startingMesh(settings *pde.Settings) (*mesh.Mesh, error) {
	shape := settings.Domain.Shape
	if !settings.Domain.Bounded() {
		return nil, pde.Refuse("domain", "on the whole space, or with an infinite end, the solver finds the region to mesh as it solves: give a bounded [domain], or see the mesh in a solve's report.html")
	}
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	if settings.Mesh.Fixed() {
		return settings.FixedMesh(shape)
	}
	if m, ok := shape.(*mesh.Mesh); ok {
		return m, nil
	}
	return settings.Domain.Mesh()
}
