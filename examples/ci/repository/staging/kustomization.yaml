resources: [../base]
namespace: staging
