/* main MODEL.knap IN OUT: runs a model of one input and one output on raw bytes. */
#include <knapper/knapper.h>
#include <stdio.h>

static float in[1 << 18], out[1 << 18];

int main(int argc, char** argv) {
  knap_model* model;
  knap_instance* instance;
  const knap_tensor_info* info;
  if (argc != 4) return 2;
  const knap_input input = {in, fread(in, 1, sizeof in, fopen(argv[2], "rb"))};
  if (knap_model_load_file(argv[1], &model) || knap_model_output(model, 0, &info) ||
      knap_instance_create(model, NULL, &instance) ||
      knap_run(instance, &input, 1, &(knap_output){out, info->bytes}, 1))
    return fprintf(stderr, "%s\n", knap_last_error()), 1;
  return fwrite(out, info->bytes, 1, fopen(argv[3], "wb")) != 1;
}
