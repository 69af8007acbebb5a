/* A kernel as a user writes it: a library for --kernel-library, and a program that runs a model
 * twice on the floats of its standard input. */
#include <knapper/knapper.h>
#include <stdio.h>
#include <string.h>

/* Outputs: the input times `gain`, and how many of its values are above 0. */
static const char* amplify(const knap_kernel_call* call) {
  if (call->attribute_count != 1 || strcmp(call->attributes[0].name, "gain") != 0)
    return "it needs a gain";
  const float* in = call->inputs[0].data;
  float* out = call->outputs[0].data;
  int32_t* positive = call->outputs[1].data;
  *positive = 0;
  for (size_t i = 0; i < call->inputs[0].count; ++i) {
    out[i] = in[i] * (float)call->attributes[0].numbers[0];
    *positive += in[i] > 0;
  }
  return NULL;
}

knap_status knap_kernels(knap_registrar add) { return add("my.ops", "Amplify", amplify, NULL); }

#ifndef AS_LIBRARY
int main(int argc, char** argv) {
  static float in[1024], out[1024];
  int32_t positive = 0;
  const knap_input input = {in, fread(in, 1, sizeof in, stdin)};
  const knap_output outputs[] = {{out, input.bytes}, {&positive, sizeof positive}};
  knap_model* model = NULL;
  knap_instance* instance = NULL;
  int failed = argc != 2 || knap_kernels(knap_register_kernel) != KNAP_OK ||
               knap_model_load_file(argv[1], &model) != KNAP_OK ||
               knap_instance_create(model, NULL, &instance) != KNAP_OK;
  for (int run = 0; run < 2 && !failed; ++run) {
    failed = knap_run(instance, &input, 1, outputs, 2) != KNAP_OK;
    fwrite(out, 1, input.bytes, stdout);
    fwrite(&positive, sizeof positive, 1, stdout);
  }
  fputs(knap_last_error(), stderr);
  knap_instance_free(instance);
  knap_model_free(model);
  return failed;
}
#endif
