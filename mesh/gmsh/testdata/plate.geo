// A 2 × 1 plate with a round hole of radius 1/4, in two physical groups, so that
// version 2.2 lists each triangle twice. The files beside this one come from
//   gmsh -2 plate.geo -order N -format mshVV [-bin] [-save_parametric]
SetFactory("OpenCASCADE");
Rectangle(1) = {0, 0, 0, 2, 1};
Disk(2) = {1, 0.5, 0, 0.25};
BooleanDifference(3) = { Surface{1}; Delete; }{ Surface{2}; Delete; };
Physical Surface("plate") = {3};
Physical Surface("steel") = {3};
Physical Curve("walls") = Boundary{ Surface{3}; };
Physical Point("corner") = {1};
Mesh.MeshSizeMin = 0.5;
Mesh.MeshSizeMax = 0.5;
Mesh.MinimumCirclePoints = 8;
