import jax_rocm7_plugin

print("tested", jax_rocm7_plugin.__name__)
