// Three Trotter steps of a four-spin Ising chain in a transverse field.
OPENQASM 3.0;
include "stdgates.inc";
input float field;
qubit[4] q;

gate bond a, b { cx a, b; rz(0.6) b; cx a, b; }
gate step(h) a, b, c, d { rx(h) a; rx(h) b; rx(h) c; rx(h) d; bond a, b; bond c, d; bond b, c; }

step(field) q[0], q[1], q[2], q[3];
step(field) q[0], q[1], q[2], q[3];
step(field) q[0], q[1], q[2], q[3];
