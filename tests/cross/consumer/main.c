#include <knapper/knapper.h>
#include <stdio.h>

int main(int argc, char** argv) {
  knap_model* model = NULL;
  if (argc != 2) return 2;
  if (knap_model_load_file(argv[1], &model) != KNAP_OK) {
    fprintf(stderr, "%s\n", knap_last_error());
    return 1;
  }
  printf("%zu input\n", knap_model_input_count(model));
  knap_model_free(model);
  return 0;
}
