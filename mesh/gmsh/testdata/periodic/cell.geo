// A hexagon of side 1 with a round hole of radius 1/4, whose opposite sides are joined. The files beside this one come from
//   gmsh -2 cell.geo -order N -format mshVV [-bin]
For k In {1:6}
  Point(k) = {Cos(k*Pi/3), Sin(k*Pi/3), 0, 0.6};
EndFor
For k In {1:6}
  Line(k) = {k, k % 6 + 1};
EndFor
For k In {1:3}
  Periodic Curve {k + 3} = {-k} Translate {-Sqrt(3)*Cos((k + 0.5)*Pi/3), -Sqrt(3)*Sin((k + 0.5)*Pi/3), 0};
EndFor
Point(7) = {0, 0, 0};
Point(8) = {0.25, 0, 0, 0.3};
Point(9) = {-0.25, 0, 0, 0.3};
Circle(7) = {8, 7, 9};
Circle(8) = {9, 7, 8};
Curve Loop(1) = {1:6};
Curve Loop(2) = {7, 8};
Plane Surface(1) = {1, 2};
