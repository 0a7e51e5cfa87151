#include <stdlib.h>

struct node {
    struct node *next;
    long value;
};

struct node *push(struct node *head, long value)
{
    struct node *node = malloc(sizeof *node);
    if (!node)
        abort();
    *node = (struct node){head, value};
    return node;
}

void release(struct node *head)
{
    while (head) {
        struct node *next = head->next;
        free(head);
        head = next;
    }
}
