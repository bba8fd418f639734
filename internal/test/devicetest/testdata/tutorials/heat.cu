#define IDX(x, y, z) (((z) * g.ny + (y)) * g.nx + (x))

typedef struct {
    int nx, ny, nz;
    float alpha;
} Grid;

// One explicit step of the 3D heat equation, with fixed boundaries.
__global__ void heatStep(const float *u, float *next, const Grid g)
{
    dim3 p(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
           blockIdx.z * blockDim.z + threadIdx.z);
    int x = p.x, y = p.y, z = p.z;
    if (x >= g.nx || y >= g.ny || z >= g.nz) return;

    float c = u[IDX(x, y, z)];
    if (x > 0 && y > 0 && z > 0 && x < g.nx - 1 && y < g.ny - 1 && z < g.nz - 1)
        c += g.alpha * (u[IDX(x - 1, y, z)] + u[IDX(x + 1, y, z)] + u[IDX(x, y - 1, z)] + u[IDX(x, y + 1, z)] +
                        u[IDX(x, y, z - 1)] + u[IDX(x, y, z + 1)] - 6.0 * c);
    next[IDX(x, y, z)] = c;
}
